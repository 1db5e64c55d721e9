use super::*;

fn fault(yaml: &str) -> String {
    parse(yaml).map_or_else(|error| error.to_string(), |_| format!("accepted: {yaml}"))
}

#[test]
fn a_faulty_configuration_is_refused_with_its_file_line_and_fix() {
    let rule = |rest: &str| format!("reuse:\n  rules:\n    - after: {{tool: shell}}\n      {rest}");
    let faults = [
        "stop: {}\ncontxt: {}".into(),
        "context:\n  keep_last: many".into(),
        "reuse:\n  mode: ful".into(),
        "stop:\n  max_calls: 3\n  max_usd: 0".into(),
        "stop:\n  max_calls: 3\n  max_calls: 4".into(),
        "sampling:\n  temperature: .nan".into(),
        "prompt:\n\tsystem: a".into(),
        "prompt:\n  task: '{{ tsak }}'".into(),
        "prompt:\n  system: '{% if'".into(),
        "- a list".into(),
        rule("then: {finish: ok, public_check: true}"),
        rule("when: output == 1\n      then: {finish: ok}"),
        rule("when: result.exitcode == 1\n      then: {finish: ok}"),
        rule("then: {tool: shell, args: {command: 'cat {{ result.output }}'}}"),
    ];
    insta::assert_snapshot!(faults.map(|yaml: String| fault(&yaml)).join("\n\n"));
}

#[test]
fn a_character_that_only_looks_like_a_space_is_named() {
    let first_line =
        |yaml| fault(yaml).lines().next().unwrap().split_once(':').unwrap().1.to_owned();
    let cases = [
        ("stop:\n\u{a0}\u{a0}max_calls: 3", "2: a non-breaking space (U+00A0)"),
        ("stop:\n  max_calls:\u{a0}3\n  max_usd: 1", "2: a non-breaking space (U+00A0)"),
        ("stop:\n  max_calls: 3\n\tmax_usd: 1", "3: a tab"),
        ("stop:\n\u{3000}max_calls: 3", "2: the character U+3000"),
    ];
    for (yaml, cause) in cases {
        assert_eq!(first_line(yaml), format!("{cause} stands where YAML needs a space"));
    }
    assert!(first_line("{\n\t\"stpo\": {}\n}").starts_with("2: unknown field `stpo`"));
    let kept = parse("prompt:\n  system: |\n    Note:\u{a0}a\n    \tb").unwrap();
    assert_eq!(kept.prompt.system.unwrap().0, "Note:\u{a0}a\n\tb");
}

#[test]
fn an_empty_file_is_the_empty_configuration() {
    for yaml in ["", "# nothing\n", "{}", "\u{feff}{}\r\n", "prompt:\nstop:\n"] {
        assert_eq!(parse(yaml).unwrap(), Config::default(), "{yaml:?}");
    }
}

#[test]
fn a_tool_that_the_environment_lacks_is_named_with_its_line() {
    let file =
        ConfigFile::parse(Source::new("c.yaml", "stop: {}\ntools:\n  offered: [bash]")).unwrap();
    let invalid = file.config().unwrap().validate_tools(&[Shell::tool()]).unwrap_err();
    let expected = "c.yaml:3: tools.offered: there is no tool `bash`\n  line 3: offered: [bash]\n  fix: use one of: shell";
    assert_eq!(file.locate(invalid).to_string(), expected);
}

#[test]
fn files_that_would_cost_too_much_to_read_are_refused() {
    let levels =
        (1..12).map(|n| format!("  a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
    let aliases = format!("env:\n  a0: &a0 [x]\n{}", levels.collect::<String>());
    let wide = format!("env:\n  a: &a {}\n  b: [{}]", "x".repeat(1 << 17), "*a, ".repeat(1000));
    let nested = |depth| format!("env: {{a: {}{}}}", "[".repeat(depth), "]".repeat(depth));
    for yaml in [aliases, wide, nested(200)] {
        assert!(parse(&yaml).unwrap_err().problem.contains("limit"));
    }
    assert_eq!(parse(&nested(100_000)).unwrap_err().problem, "brackets nest more than 2000 deep");
    let large = tempfile::NamedTempFile::new().unwrap();
    large.as_file().set_len(17 << 20).unwrap();
    assert_eq!(
        ConfigFile::read(large.path()).unwrap_err().problem,
        "is larger than the limit of 16 MiB"
    );
}

#[test]
fn a_template_cannot_build_a_value_much_larger_than_its_input() {
    let doubling = format!("{{% set a = task %}}{}", "{% set a = a ~ a %}".repeat(20));
    let replacing = format!("{{{{ task{} | length }}}}", " | replace('t', 'tttt')".repeat(10));
    let looping = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    for template in [&doubling, &replacing, looping, "{{ ('}}' * 9999999) | length }}"] {
        assert!(parse(&json!({"prompt": {"task": template}}).to_string()).is_err(), "{template}");
    }
    let harmless = "2 * 3 {{ '*' }} {% raw %}{% for a * b %}{% endraw %}{# {% set #}";
    assert!(parse(&json!({"prompt": {"task": harmless}}).to_string()).is_ok());
}

#[test]
fn a_frozen_file_reads_back_and_is_refused_once_edited() {
    let config =
        parse("{prompt: {system: \"a\\n b: \"}, reuse: {mode: off}, stop: {max_usd: 0.1}}")
            .unwrap();
    let frozen = Frozen::new(json!(config), TunedWith::default(), json!({"run": "r1"}));
    let yaml = frozen.to_yaml().unwrap();
    assert_eq!(parse(&yaml).unwrap(), config);
    assert_eq!(parse(&format!("# mine\n{yaml}").replace('\n', "\r\n")).unwrap(), config);
    for edited in [yaml.replace("max_usd: 0.1", "max_usd: 0.2"), yaml.replace("r1", "r2")] {
        assert!(fault(&edited).contains("the file was changed after it was frozen"));
    }
    assert!(fault(&yaml.replace("format: 1", "format: 2")).ends_with("fix: upgrade harness-tuner"));
}
