//! A buffer that refuses to grow past a limit.

use std::io;

pub struct Capped {
    pub bytes: Vec<u8>,
    max_bytes: usize,
}

impl Capped {
    pub fn new(max_bytes: usize) -> Self {
        Self { bytes: Vec::new(), max_bytes }
    }
}

impl io::Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.bytes.len() + bytes.len() > self.max_bytes {
            let problem = format!("the total is over the limit of {} MiB", self.max_bytes >> 20);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, problem));
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
