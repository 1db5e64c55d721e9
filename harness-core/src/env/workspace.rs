//! The folders that sandboxed commands may change.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::EnvError;

/// Stands for a folder that could not be made. Every use of it fails.
const NOWHERE: &str = "/dev/null/workspace";

/// A working folder, with a home and a `/tmp` of its own that last from command to command.
/// Dropping it removes all but a folder that existed before.
#[derive(Debug)]
pub struct Workspace {
    scratch: OnceLock<io::Result<Scratch>>,
    existing: Option<PathBuf>,
    pub(super) sensitive: Sensitive,
}

/// A temporary folder, with the three of a workspace in it.
#[derive(Debug)]
struct Scratch {
    root: PathBuf,
    parts: [PathBuf; 3],
}

impl Scratch {
    fn make() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("harness-tuner-").permissions(Permissions::from_mode(0o700));
        let root = builder.tempdir()?.keep().canonicalize()?;
        let scratch =
            Self { parts: ["workspace", "home", "tmp"].map(|name| root.join(name)), root };
        scratch.parts.iter().try_for_each(fs::create_dir).map(|()| scratch)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Err(error) = remove_tree(&self.root) {
            tracing::warn!("cannot remove {}: {error}", self.root.display());
        }
    }
}

/// What a user's own folder holds that commands must leave alone.
#[derive(Debug, Default)]
pub struct Sensitive {
    /// The usual place of API keys, which commands cannot read.
    pub key_file: Option<PathBuf>,
    /// What git would run later, outside the sandbox, and no diff shows. Commands only read it.
    pub git_settings: Vec<PathBuf>,
}

impl Sensitive {
    pub fn in_folder(folder: &Path) -> Self {
        let real = |name| folder.join(name).canonicalize().ok();
        Self {
            key_file: real(".env").filter(|path| path.is_file()),
            git_settings: [".git/config", ".git/hooks"].into_iter().filter_map(real).collect(),
        }
    }
}

impl Workspace {
    /// Where commands see a temporary workspace, if the sandbox can choose.
    pub const SHOWN_AT: &str = "/workspace";

    /// A new, temporary folder.
    pub fn empty() -> Result<Self, EnvError> {
        let workspace = Self::on_demand();
        workspace.make()?;
        Ok(workspace)
    }

    /// The same, but made at its first use, since many tasks are done without a command.
    pub fn on_demand() -> Self {
        Self { scratch: OnceLock::new(), existing: None, sensitive: Sensitive::default() }
    }

    /// One of the user's own folders, which commands see under its own name.
    pub fn existing(folder: &Path) -> Result<Self, EnvError> {
        let real = folder.canonicalize().map_err(EnvError::during(&folder.to_string_lossy()))?;
        Ok(Self { existing: Some(real), sensitive: Sensitive::in_folder(folder), ..Self::empty()? })
    }

    pub fn path(&self) -> &Path {
        self.existing_folder().unwrap_or_else(|| self.parts()[0])
    }

    pub fn home(&self) -> PathBuf {
        self.parts()[1].to_owned()
    }

    pub fn tmp(&self) -> PathBuf {
        self.parts()[2].to_owned()
    }

    pub(super) fn existing_folder(&self) -> Option<&Path> {
        self.existing.as_deref()
    }

    /// Whether it has not been made yet, and so holds nothing.
    pub(super) fn is_unused(&self) -> bool {
        self.scratch.get().is_none()
    }

    /// The working folder, the home and `/tmp`, which are made if they are not there yet.
    pub(super) fn make(&self) -> Result<[&Path; 3], EnvError> {
        let scratch = self.scratch.get_or_init(Scratch::make).as_ref();
        let scratch = scratch.map_err(EnvError::during("cannot make a temporary folder"))?;
        Ok(scratch.parts.each_ref().map(PathBuf::as_path))
    }

    fn parts(&self) -> [&Path; 3] {
        self.make().unwrap_or([Path::new(NOWHERE); 3])
    }
}

/// Removes whatever a command left at `path`, also folders that it made read-only. No link is
/// followed.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            fs::set_permissions(path, Permissions::from_mode(0o700))?;
            path.read_dir()?.try_for_each(|entry| remove_tree(&entry?.path()))?;
            fs::remove_dir(path)
        }),
        _ => fs::remove_file(path),
    }
}
