//! Pinned Python wheels, which are how some benchmarks publish their data.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use harness_tuner_core::Digest;
use harness_tuner_core::env::EnvError;
use tokio::process::Command;

/// The folder that holds the wheel's files. The first call fetches them; none of them is run.
pub async fn unpacked(name: &str, version: &str, sha256: &str) -> Result<PathBuf, EnvError> {
    let fetch = async |scratch: &Path| {
        let downloads = tempfile::tempdir().map_err(EnvError::during("cannot fetch a wheel"))?;
        unpack(&download(&format!("{name}=={version}"), downloads.path()).await?, sha256, scratch)
    };
    kept("wheels", &format!("{name}-{version}-{sha256:.12}"), fetch).await
}

/// A folder of the cache, which `make` fills on first use.
pub(super) async fn kept(
    shelf: &str,
    name: &str,
    make: impl AsyncFnOnce(&Path) -> Result<(), EnvError>,
) -> Result<PathBuf, EnvError> {
    kept_in(&cache_folder()?.join(shelf), name, make).await
}

/// The folder is filled under another name, so that it is whole or absent.
async fn kept_in(
    shelf: &Path,
    name: &str,
    make: impl AsyncFnOnce(&Path) -> Result<(), EnvError>,
) -> Result<PathBuf, EnvError> {
    let folder = shelf.join(name);
    if folder.is_dir() {
        return Ok(folder);
    }
    let writing =
        format!("cannot write to {} (set HARNESS_TUNER_CACHE to another folder)", shelf.display());
    let scratch = std::fs::create_dir_all(shelf)
        .and_then(|()| tempfile::tempdir_in(shelf))
        .map_err(EnvError::during(&writing))?;
    make(scratch.path()).await?;
    match std::fs::rename(scratch.path(), &folder) {
        // Another process may have been first.
        Err(error) if !folder.is_dir() => Err(EnvError::during(&writing)(error)),
        _ => Ok(folder),
    }
}

/// Where downloads are kept between runs.
pub fn cache_folder() -> Result<PathBuf, EnvError> {
    let chosen = std::env::var_os("HARNESS_TUNER_CACHE").and_then(|p| std::path::absolute(p).ok());
    chosen
        .or_else(|| Some(dirs::cache_dir()?.join("harness-tuner")))
        .ok_or_else(|| EnvError("there is no cache folder; set HARNESS_TUNER_CACHE".into()))
}

async fn download(requirement: &str, into: &Path) -> Result<Vec<u8>, EnvError> {
    let doing = format!("cannot fetch {requirement} (this needs python3, pip and the network)");
    let pip = Command::new("python3")
        .args(["-m", "pip", "download", "--no-deps", "--only-binary", ":all:", "--quiet"])
        .args(["--disable-pip-version-check", "--dest", ".", requirement])
        .current_dir(into)
        .kill_on_drop(true)
        .output()
        .await
        .map_err(EnvError::during(&doing))?;
    match into.read_dir().map_err(EnvError::during(&doing))?.flatten().next() {
        Some(wheel) if pip.status.success() => {
            std::fs::read(wheel.path()).map_err(EnvError::during(&doing))
        }
        _ => Err(EnvError::during(&doing)(String::from_utf8_lossy(&pip.stderr).trim())),
    }
}

fn unpack(wheel: &[u8], sha256: &str, folder: &Path) -> Result<(), EnvError> {
    let found = Digest::of_bytes(wheel);
    if found.as_str() != sha256 {
        return Err(EnvError(format!(
            "the fetched wheel has the hash {found}, not {sha256}; check which index pip uses"
        )));
    }
    zip::ZipArchive::new(Cursor::new(wheel))
        .and_then(|mut archive| archive.extract(folder))
        .map_err(EnvError::during("cannot unpack the wheel"))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn wheel() -> Vec<u8> {
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        archive.start_file("data/page.html", zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(b"page").unwrap();
        archive.finish().unwrap().into_inner()
    }

    #[tokio::test]
    async fn two_processes_may_install_the_same_wheel() {
        let (wheel, cache) = (wheel(), tempfile::tempdir().unwrap());
        let install =
            async |scratch: &Path| unpack(&wheel, Digest::of_bytes(&wheel).as_str(), scratch);
        let overtaken = async |scratch: &Path| {
            kept_in(cache.path(), "wheel", install).await?;
            install(scratch).await
        };
        let folder = kept_in(cache.path(), "wheel", overtaken).await.unwrap();
        assert_eq!(std::fs::read_to_string(folder.join("data/page.html")).unwrap(), "page");
    }

    #[tokio::test]
    async fn a_wheel_with_another_hash_is_not_unpacked() {
        let cache = tempfile::tempdir().unwrap();
        let install = async |scratch: &Path| unpack(&wheel(), "00", scratch);
        let error = kept_in(cache.path(), "wheel", install).await.unwrap_err();
        assert!(error.0.ends_with("not 00; check which index pip uses"), "{error}");
        assert_eq!(cache.path().read_dir().unwrap().count(), 0);
    }
}
