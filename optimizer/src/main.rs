use std::process::ExitCode;

/// The system's allocator took over a quarter of the gateway's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    harness_tuner::cli::main()
}
