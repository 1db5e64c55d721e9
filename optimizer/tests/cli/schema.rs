//! The JSON Schemas in docs/.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::project::Project;

fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn schema(kind: &str) -> Value {
    Project::new().json(&format!("schema {kind}"))
}

#[test]
fn the_published_schemas_are_current() {
    for kind in ["config", "study"] {
        let file = format!("docs/{kind}.schema.json");
        assert!(
            std::fs::read_to_string(in_checkout(&file)).unwrap()
                == Project::new().text(&format!("schema {kind}")),
            "write it again: harness-tuner schema {kind} >{file}"
        );
    }
}

#[test]
fn every_study_and_seed_that_is_shipped_fits_its_schema() {
    let [config, study] =
        ["config", "study"].map(|kind| jsonschema::validator_for(&schema(kind)).unwrap());
    let mut checked = [0, 0];
    for found in WalkDir::new(in_checkout("configs")) {
        let file = found.unwrap().into_path();
        let name = file.to_string_lossy();
        if !name.ends_with(".yaml") {
            continue;
        }
        let value: Value = serde_yaml::from_str(&std::fs::read_to_string(&file).unwrap()).unwrap();
        let is_study = value.get("suite").is_some();
        if is_study || name.contains("seed") {
            let validator = if is_study { &study } else { &config };
            let errors = Vec::from_iter(validator.iter_errors(&value).map(|e| e.to_string()));
            assert_eq!(errors, [""; 0], "{name}");
            checked[usize::from(is_study)] += 1;
        }
    }
    assert!(checked.iter().all(|count| *count >= 3), "{checked:?}");
}

#[test]
fn the_schemas_refuse_slips() {
    let slips = [
        ("config", json!({"contxt": {}})),
        ("config", json!({"reuse": {"mode": "ful"}})),
        ("config", json!({"stop": {"max_calls": "many"}})),
        ("study", json!({"model": {"name": "m"}})),
        ("study", json!({"suite": {}, "space": {"a": {"minimum": 1}}})),
    ];
    for (kind, slip) in slips {
        assert!(!jsonschema::is_valid(&schema(kind), &slip), "{slip}");
    }
}
