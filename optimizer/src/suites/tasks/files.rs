//! Sets of files, and putting them into a workspace whose contents cannot be trusted.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use harness_tuner_core::Digest;
use harness_tuner_core::env::remove_tree;
use harness_tuner_core::input::Invalid;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};
use sha2::{Digest as _, Sha256};
use walkdir::WalkDir;

/// Real paths that no workspace may get a copy of.
pub(super) type Hidden = BTreeSet<PathBuf>;

/// Larger hidden files are data, which no proposed edit could hold.
pub(super) const MAX_SECRET_BYTES: u64 = 64 << 10;

/// By path in the workspace, so a folder comes before what is in it.
type Entries = BTreeMap<PathBuf, Entry>;

enum Entry {
    Text(String),
    CopyOf(PathBuf),
    Link(PathBuf),
    Folder,
}

pub(super) struct Files {
    entries: Entries,
    content: Digest,
}

impl Serialize for Files {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.content.serialize(serializer)
    }
}

impl Files {
    pub(super) fn from_texts(texts: &Map<String, Value>) -> Result<Self, Invalid> {
        let mut entries = Entries::new();
        for (name, text) in texts {
            let fail = |problem, fix| Err(Invalid::new("", problem, fix).under(name));
            let parts = Path::new(name).components().filter(|part| *part != Component::CurDir);
            let path: PathBuf = parts.collect();
            let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
            if !stays_inside || path.as_os_str().is_empty() || name.contains('\0') {
                return fail(
                    "is not a file in the workspace",
                    "write a relative path without `..`",
                );
            }
            let next = entries.range(path.clone()..).next().map(|(other, _)| other);
            if next.is_some_and(|other| other.starts_with(&path))
                || path.ancestors().any(|above| entries.contains_key(above))
            {
                return fail("clashes with another file's path", "rename one of the two");
            }
            let text = match text {
                Value::String(text) => text.clone(),
                Value::Null => String::new(),
                _ => {
                    return fail("must be the file's text", "quote it; write folders as `a/b.txt`");
                }
            };
            entries.insert(path, Entry::Text(text));
        }
        Ok(Self { entries, content: Digest::of(texts) })
    }

    pub(super) fn from_folder(folder: &Path, hidden: &Hidden) -> io::Result<Self> {
        let entries = list(folder, hidden)?;
        let mut described = Vec::new();
        for (path, entry) in &entries {
            let content = match entry {
                Entry::CopyOf(file) => describe_file(file)?,
                Entry::Link(target) => format!("-> {}", target.display()),
                Entry::Text(_) | Entry::Folder => String::new(),
            };
            described.push((path.to_string_lossy(), content));
        }
        Ok(Self { content: Digest::of(&described), entries })
    }

    /// The paths of all but the folders.
    pub(super) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.entries
            .iter()
            .filter(|(_, entry)| !matches!(entry, Entry::Folder))
            .map(|(path, _)| path)
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = String> {
        self.entries.values().filter_map(|entry| match entry {
            Entry::Text(text) => Some(text.clone()),
            Entry::CopyOf(file) if file.metadata().ok()?.len() <= MAX_SECRET_BYTES => {
                fs::read_to_string(file).ok()
            }
            _ => None,
        })
    }

    /// Replaces whatever is in their way under `root`, and writes through no link.
    pub(super) fn place(&self, root: &Path) -> io::Result<()> {
        for (path, entry) in &self.entries {
            let mut target = root.to_owned();
            for part in path {
                make_own_folder(&target)?;
                target.push(part);
            }
            if !matches!(entry, Entry::Folder) {
                remove_tree(&target)?;
            }
            entry.create(&target)?;
        }
        Ok(())
    }
}

impl Entry {
    fn create(&self, target: &Path) -> io::Result<()> {
        match self {
            Self::Text(text) if text.starts_with("#!") => fs::write(target, text)
                .and_then(|()| fs::set_permissions(target, fs::Permissions::from_mode(0o755))),
            Self::Text(text) => fs::write(target, text),
            Self::CopyOf(file) => fs::copy(file, target).map(drop),
            Self::Link(to) => symlink(to, target),
            Self::Folder => make_own_folder(target),
        }
    }
}

/// Copies into an empty folder. Files keep their times, or build tools would start over.
pub(super) fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    for (path, entry) in list(from, &Hidden::new())? {
        let target = to.join(path);
        entry.create(&target)?;
        if let Entry::CopyOf(file) = entry {
            File::open(target)?.set_modified(file.metadata()?.modified()?)?;
        }
    }
    Ok(())
}

fn list(folder: &Path, hidden: &Hidden) -> io::Result<Entries> {
    // A repository's history holds its hidden files too.
    let is_history_of_hidden = |path: &Path| {
        let repository = path.parent().filter(|_| path.ends_with(".git"));
        repository.is_some_and(|repository| hidden_under(hidden, repository).next().is_some())
    };
    let walk = WalkDir::new(folder).min_depth(1).into_iter().filter_entry(|found| {
        !hidden.contains(found.path()) && !is_history_of_hidden(found.path())
    });
    let mut entries = Entries::new();
    for found in walk {
        let found = found?;
        let entry = match found.file_type() {
            kind if kind.is_dir() => Entry::Folder,
            kind if kind.is_file() => Entry::CopyOf(found.path().to_owned()),
            kind if kind.is_symlink() => Entry::Link(found.path().read_link()?),
            _ => continue,
        };
        entries.insert(found.path().strip_prefix(folder).map_err(io::Error::other)?.into(), entry);
    }
    Ok(entries)
}

/// The hidden paths under `folder`, relative to it.
pub(super) fn hidden_under<'a>(
    hidden: &'a Hidden,
    folder: &'a Path,
) -> impl Iterator<Item = &'a Path> {
    hidden.range(folder.to_owned()..).map_while(move |path| path.strip_prefix(folder).ok())
}

/// All that is no folder under `root`, also in folders that a command closed to its owner. No link
/// is followed.
pub(super) fn leaves(root: &Path) -> io::Result<Vec<(PathBuf, fs::FileType)>> {
    let (mut leaves, mut folders) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        make_own_folder(&folder)?;
        for found in folder.read_dir()? {
            let (kind, path) = found.and_then(|found| Ok((found.file_type()?, found.path())))?;
            if kind.is_dir() { folders.push(path) } else { leaves.push((path, kind)) }
        }
    }
    Ok(leaves)
}

/// Makes `path` a real folder that its owner can change.
fn make_own_folder(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::set_permissions(
            path,
            fs::Permissions::from_mode(found.permissions().mode() | 0o700),
        ),
        _ => remove_tree(path).and_then(|()| fs::create_dir(path)),
    }
}

fn describe_file(path: &Path) -> io::Result<String> {
    let named = |error| io::Error::other(format!("{}: {error}", path.display()));
    let mut reader = io::BufReader::new(File::open(path).map_err(named)?);
    let mut hash = Sha256::new();
    while let read @ [_, ..] = io::BufRead::fill_buf(&mut reader)? {
        hash.update(read);
        let length = read.len();
        io::BufRead::consume(&mut reader, length);
    }
    let is_program = path.metadata()?.permissions().mode() & 0o100 != 0;
    Ok(format!("{} {is_program}", Digest::of_bytes(&hash.finalize())))
}
