//! A study's files, sent to workers that share no disk with it. Only what the study names is sent,
//! so that keys which lie beside it stay where they are.

use std::collections::BTreeSet;
use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use harness_tuner_core::input::Source;
use harness_tuner_core::{Capped, Digest};
use sqlx::PgPool;

use crate::study::Study;

const MAX_BYTES: usize = 512 << 20;

/// Where an absolute path goes below a worker's folder. Relative paths between files then still work.
fn mirrored(path: &Path) -> PathBuf {
    let mut mirrored = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => mirrored.push(name),
            Component::ParentDir => drop(mirrored.pop()),
            Component::Prefix(_) | Component::RootDir | Component::CurDir => {}
        }
    }
    mirrored
}

pub(super) async fn upload(pool: &PgPool, study: &Study) -> Result<Digest> {
    let mut archive = tar::Builder::new(Capped::new(MAX_BYTES));
    archive.mode(tar::HeaderMode::Deterministic);
    for path in
        study.inputs().iter().map(std::path::absolute).collect::<io::Result<BTreeSet<_>>>()?
    {
        // Links inside a folder stay links, so that none can bring in a file from elsewhere.
        archive.follow_symlinks(!path.is_dir());
        let added = match path.is_dir() {
            true => archive.append_dir_all(mirrored(&path), path.join(".")),
            false => archive.append_path_with_name(&path, mirrored(&path)),
        };
        added.with_context(|| format!("cannot send {} to the workers", path.display()))?;
    }
    let (archive, file) =
        (archive.into_inner()?.bytes, mirrored(&std::path::absolute(&study.source.file)?));
    let hash = Digest::of(&(Digest::of_bytes(&archive), &file, &study.source.text));
    sqlx::query("INSERT INTO harness_tuner.bundles VALUES ($1, $2, $3, $4) ON CONFLICT (hash) DO UPDATE SET used_at = now()")
        .bind(hash.as_str())
        .bind(file.to_string_lossy())
        .bind(&study.source.text)
        .bind(archive)
        .execute(pool)
        .await?;
    Ok(hash)
}

/// Unpacks a bundle into `folder`, and returns its study.
pub(super) async fn download(pool: &PgPool, hash: &Digest, folder: &Path) -> Result<Source> {
    let query = sqlx::query_as(
        "SELECT study_file, study_text, archive FROM harness_tuner.bundles WHERE hash = $1",
    );
    let (file, text, archive): (String, String, Vec<u8>) =
        query.bind(hash.as_str()).fetch_one(pool).await?;
    tar::Archive::new(archive.as_slice()).unpack(folder)?;
    let file = folder.join(mirrored(Path::new(&file)));
    std::fs::create_dir_all(file.parent().unwrap_or(folder))?;
    Ok(Source::new(file, &text))
}
