//! A frozen configuration: one self-contained file, with its provenance and a content hash.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Config;
use crate::Digest;
use crate::api::ModelSpec;
use crate::input::{InputError, Invalid, MAX_YAML_BYTES, Source};

/// The version of the file format that this release writes.
pub const FROZEN_FORMAT: u64 = 1;

/// What a configuration was tuned with, and so what it holds for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TunedWith {
    /// The study's `agent.kind`.
    pub agent: String,
    pub model: Option<ModelSpec>,
    /// The selector model, where it is not the task model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<ModelSpec>,
    pub tools: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Frozen {
    pub frozen_format: u64,
    /// Covers every other field.
    pub hash: Digest,
    pub tuned_with: TunedWith,
    /// Where the configuration came from, for people to read.
    pub provenance: Value,
    /// A [`Config`], or the knobs of a program that is its own agent.
    pub config: Value,
}

impl Frozen {
    pub fn new(config: Value, tuned_with: TunedWith, provenance: Value) -> Self {
        let hash = Digest::from(String::new());
        let mut frozen =
            Self { frozen_format: FROZEN_FORMAT, hash, tuned_with, provenance, config };
        frozen.hash = content_hash(json!(frozen));
        frozen
    }

    pub fn to_yaml(&self) -> Result<String, serde_yaml::Error> {
        let heading = "# Frozen by harness-tuner. To change it, copy what is under `config` to a file of its own.";
        Ok(format!("{heading}\n{}", serde_yaml::to_string(self)?))
    }
}

/// Hashes the document as written, so that fields added by later releases change no old hash.
fn content_hash(mut document: Value) -> Digest {
    document.as_object_mut().map(|fields| fields.remove("hash"));
    Digest::of(&document)
}

/// A file that holds a configuration, plain or frozen.
#[derive(Clone, Debug)]
pub struct ConfigFile {
    pub source: Source,
    /// The configuration, untyped.
    pub value: Value,
    pub frozen: Option<Frozen>,
}

impl ConfigFile {
    pub fn read(file: &Path) -> Result<Self, InputError> {
        Self::parse(Source::read(file, MAX_YAML_BYTES)?)
    }

    /// Refuses a frozen file that was edited, or is in a newer format.
    pub fn parse(source: Source) -> Result<Self, InputError> {
        let document = Value::Object(source.yaml::<Option<_>>()?.unwrap_or_default());
        let Some(format) = document.get("frozen_format") else {
            return Ok(Self { source, value: document, frozen: None });
        };
        if format.as_u64() != Some(FROZEN_FORMAT) {
            let problem =
                format!("format {format} is newer than this release reads ({FROZEN_FORMAT})");
            return Err(source.locate(Invalid::new(
                "frozen_format",
                problem,
                "upgrade harness-tuner",
            )));
        }
        let frozen: Frozen = source.yaml()?;
        if frozen.hash != content_hash(document) {
            let fix = "export the run again, or copy what is under `config` to a file of its own";
            let problem = "does not match the content: the file was changed after it was frozen";
            return Err(source.locate(Invalid::new("hash", problem, fix)));
        }
        Ok(Self { source, value: frozen.config.clone(), frozen: Some(frozen) })
    }

    /// The configuration, typed and validated.
    pub fn config(&self) -> Result<Config, InputError> {
        #[derive(Deserialize)]
        struct Within {
            config: Config,
        }
        let config = match self.frozen {
            Some(_) => self.source.yaml::<Within>()?.config,
            None => self.source.yaml::<Option<Config>>()?.unwrap_or_default(),
        };
        config.validate().map_err(|fault| self.locate(fault))?;
        Ok(config)
    }

    /// Ties a fault in the configuration to its line.
    pub fn locate(&self, fault: Invalid) -> InputError {
        self.source.locate(if self.frozen.is_some() { fault.under("config") } else { fault })
    }
}
