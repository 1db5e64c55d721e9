//! The pages, in real Chromium.

use chromiumoxide::Page;
use chromiumoxide::cdp::browser_protocol::emulation::{
    MediaFeature, SetDeviceMetricsOverrideParams, SetEmulatedMediaParams,
};
use harness_tuner::suites::miniwob::browser::Browser;
use harness_tuner_replay::Server;
use serde_json::{Value, json};

use crate::logs::mini_run;
use crate::project::{Project, diligent, split_of};

/// Put into each task's id and prompt.
const MARKUP: &str = "</pre></script><img src=x onerror=\"document.title='ran'\">";

async fn value(page: &Page, script: &str) -> Value {
    page.evaluate_expression(format!("(async () => JSON.stringify(await ({script})))()"))
        .await
        .map(|result| serde_json::from_str(&result.into_value::<String>().unwrap()).unwrap())
        .unwrap()
}

async fn texts(page: &Page, selector: &str) -> Value {
    value(
        page,
        &format!(
            "[...document.querySelectorAll({selector:?})].map(each => each.textContent.trim())"
        ),
    )
    .await
}

async fn press(page: &Page, key: &str) {
    page.find_element("body").await.unwrap().press_key(key).await.unwrap();
}

/// The lowest contrast of any text with what is behind it, by the formula of WCAG 2.
const LEAST_CONTRAST: &str = r"(() => {
    const light = (colour) => colour.match(/[\d.]+/g).slice(0, 3)
        .map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4)
        .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
    const behind = (node) => {
        const colour = getComputedStyle(node).backgroundColor;
        return colour === 'rgba(0, 0, 0, 0)' ? behind(node.parentElement) : colour;
    };
    return Math.min(...[...document.querySelectorAll('body *')].filter((node) => node.firstChild?.data?.trim()).map((node) => {
        const ratio = light(getComputedStyle(node)[node.tagName === 'text' ? 'fill' : 'color']) / light(behind(node));
        return Math.max(ratio, 1 / ratio);
    }));
})()";

async fn assert_readable(page: &Page) {
    page.execute(SetDeviceMetricsOverrideParams::new(340, 700, 1.0, false)).await.unwrap();
    let overflow = "document.documentElement.scrollWidth - document.documentElement.clientWidth";
    assert_eq!(value(page, overflow).await, 0, "a narrow screen scrolls sideways");
    let mut backgrounds = Vec::new();
    for scheme in ["light", "dark"] {
        let media = SetEmulatedMediaParams::builder()
            .feature(MediaFeature::new("prefers-color-scheme", scheme));
        page.execute(media.build()).await.unwrap();
        let contrast = value(page, LEAST_CONTRAST).await;
        assert!(contrast.as_f64().unwrap() >= 4.5, "{scheme}: {contrast}");
        backgrounds.push(value(page, "getComputedStyle(document.body).backgroundColor").await);
    }
    assert_ne!(backgrounds[0], backgrounds[1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_report_answers_first_and_opens_a_task_side_by_side_by_keyboard() {
    let server = Server::start(diligent).unwrap();
    let tasks = (0..36).map(|n| {
        let prompt = format!("{MARKUP} Write {} to out.txt", 1000 + n);
        json!({"id": format!("{MARKUP}{n}"), "split": split_of(n), "prompt": prompt, "check": "test -s out.txt"})
    });
    let study = "  deterministic: true\nspace: {reuse.mode: {choices: [full]}}\nobjective: {max_success_drop: 0.3}";
    let project = Project::shell(&server, 0, study).with_tasks(tasks);
    let result = project.json("optimize --iterations 2 --max-rollouts 90");
    let report = project.path(&format!("runs/{}/report.html", result["run"].as_str().unwrap()));

    let browser = Browser::start().await.unwrap();
    let page = browser.blank_tab().await.unwrap();
    page.execute(SetDeviceMetricsOverrideParams::new(1100, 800, 1.0, false)).await.unwrap();
    page.goto(format!("file://{}", report.display())).await.unwrap();
    let test = &result["test"];
    let figure = |value: &Value| harness_tuner::console::wording::count(value.as_f64().unwrap());
    let answers = [
        "Yes, if you can bear the risk".into(),
        format!(
            "{:.0}% of the tokens",
            100.0 * (1.0 - test["token_ratio"]["value"].as_f64().unwrap())
        ),
        format!(
            "Up to {:.1} points of success",
            -100.0 * test["success_change"]["low"].as_f64().unwrap()
        ),
        format!("{} tokens", figure(&crate::project::tokens(&result["spent"]["usage"]).into())),
        format!("After {} tasks", figure(&test["payback_tasks"])),
    ];
    assert_eq!(texts(&page, ".answers strong").await, json!(answers));
    assert_eq!(
        texts(&page, "#changes tbody tr > *").await,
        json!(["reuse.mode", "not set", "full"])
    );
    assert_eq!(texts(&page, ".group > summary").await, json!(["Solved by both: 12"]));

    for _ in 0..20 {
        if value(&page, "document.activeElement.matches('.task > summary')").await == false {
            press(&page, "Tab").await;
        }
    }
    press(&page, "Enter").await;
    let unpacked = "(async () => { for (let n = 0; n < 1000 && !document.querySelector('.arm'); n++) await new Promise(go => setTimeout(go, 20)); return 0 })()";
    value(&page, unpacked).await;
    assert_eq!(texts(&page, ".arm h3").await, json!(["Seed: solved", "Frozen: solved"]));
    let corners = value(
        &page,
        "[...document.querySelectorAll('.arm')].map(arm => arm.getBoundingClientRect())",
    )
    .await;
    assert!(
        corners[0]["top"] == corners[1]["top"]
            && corners[0]["right"].as_f64() <= corners[1]["left"].as_f64(),
        "{corners}"
    );
    assert_eq!(
        texts(&page, ".graph .good .action").await,
        json!(["shell test -s out.txt", "finish: Done."])
    );
    assert_eq!(
        texts(&page, ".reused pre:not(.result)").await,
        json!(["shell test -s out.txt", "Done."])
    );

    assert!(texts(&page, ".arm pre").await[0].as_str().unwrap().starts_with(MARKUP));
    let outside = "[document.images.length, document.scripts.length, performance.getEntriesByType('resource').length]";
    assert_eq!(value(&page, outside).await, json!([0, 1, 0]));
    assert_readable(&page).await;

    let project = project
        .with("a.json", &mini_run("Fix it", &[("touch a", 0, ""), ("ls", 0, "a")]).to_string());
    project.text("audit a.json --html");
    page.goto(format!("file://{}", project.path("audit.html").display())).await.unwrap();
    assert_eq!(
        texts(&page, ".answers strong").await,
        json!(["2,121 tokens and $0.00265", "48%", "50% followed a silent success"])
    );
    assert_readable(&page).await;
}
