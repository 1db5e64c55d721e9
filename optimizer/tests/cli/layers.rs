//! The order of the modules, as `lib.rs` states it.

use std::path::Path;

#[test]
fn each_module_imports_only_from_those_before_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    let list = root.split_once("before it:").unwrap().1.split_once('.').unwrap().0;
    let layers: Vec<_> = list.split('`').skip(1).step_by(2).collect();
    let mut upward = Vec::new();
    for (height, layer) in layers.iter().enumerate() {
        for entry in walkdir::WalkDir::new(source.join(layer)) {
            let path = entry.unwrap().into_path();
            let text = std::fs::read_to_string(&path).unwrap_or_default();
            let used =
                layers[height + 1..].iter().filter(|up| text.contains(&format!("crate::{up}::")));
            upward.extend(used.map(|up| format!("{} uses {up}", path.display())));
        }
    }
    assert_eq!(upward, [""; 0]);
}
