//! What a study grants to sandboxed commands, and their limits.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A study's `sandbox` section.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSpec {
    /// More files and folders that commands may read.
    pub read: Vec<PathBuf>,
    /// More files and folders that commands may change. All trials share them.
    pub write: Vec<PathBuf>,
    /// Whether commands share this machine's network.
    pub network: bool,
    /// The names of the variables to pass on.
    pub env: Vec<String>,
    /// How long one command may take: by default 120.
    pub timeout_seconds: Option<NonZeroU32>,
    /// The memory of one command's processes together: by default 4096.
    pub memory_mb: Option<NonZeroU32>,
    /// How much of a command's output is kept, from its start and its end: by default 64.
    pub output_kb: Option<NonZeroU32>,
    /// The largest file that a command may write: by default 1024.
    pub file_mb: Option<NonZeroU32>,
    /// How many processes one command may have at once: by default 256.
    pub processes: Option<NonZeroU32>,
    /// The one mechanism to use. By default, the first that works here.
    pub isolation: Option<Isolation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    Bubblewrap,
    Landlock,
}

impl std::fmt::Display for Isolation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "Landlock",
        })
    }
}

/// The limits in force, with sizes in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub time: Duration,
    pub memory: u64,
    pub output: u64,
    pub file: u64,
    pub processes: u64,
}

impl SandboxSpec {
    pub(super) fn limits(&self) -> Limits {
        let or = |limit: Option<NonZeroU32>, default| {
            limit.map_or(default, |limit| NonZeroU64::from(limit).get())
        };
        Limits {
            time: Duration::from_secs(or(self.timeout_seconds, 120)),
            memory: or(self.memory_mb, 4096) << 20,
            output: or(self.output_kb, 64) << 10,
            file: or(self.file_mb, 1024) << 20,
            processes: or(self.processes, 256),
        }
    }
}
