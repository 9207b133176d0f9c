//! Today's pages: dialogs, shadow roots, frames, covered controls, popups, and pages that run wild.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::*;

const DIALOGS: &str = "<body><button id=now onclick=\"document.title = prompt('Name?')\">a</button>";
const NESTED: &str = "<body><p>Before</p><x-card><b>slotted</b></x-card>\
    <iframe id=pay src=/frame></iframe><script>\
    document.querySelector('x-card').attachShadow({mode: 'closed'}).innerHTML =\
    `<style>p {}</style><p>Inside <slot></slot></p><button onclick=\"document.title = 'shadow'\">Buy</button>`</script>";
const FRAME: &str =
    "<body>Card<input name=card><button onclick=\"fetch('/paid?' + document.all.card.value)\">Pay</button>";
const COVERED: &str = "<body style='margin: 0'><button id=off disabled>Off</button>\
    <input type=checkbox id=agree style='position: absolute; opacity: 0'>\
    <label for=agree style='position: relative; background: white'>I agree to <a href=/terms>all of the terms of this site</a></label>\
    <label><input type=checkbox id=news hidden>News</label><div style='height: 3000px'></div>\
    <button id=last onclick=\"document.title = 'last'\">Last</button>\
    <footer style='position: fixed; bottom: 0; width: 100%; height: 80px; background: grey'></footer>\
    <div id=wall hidden style='position: fixed; inset: 0'>Accept cookies</div>";
const OPENER: &str =
    "<body><button onclick=\"window.open('/popup')\">Sign in</button><p id=in hidden>Signed in";
const POPUP: &str = "<title>Popup</title><button onclick=\"setTimeout(() => { opener.document.all.in.hidden = false; window.close() }, 1500)\">Go</button>";

async fn shop(rig: &Rig) -> (Site, Browsing<'_>) {
    let site = Site::start(|hit| match hit.path.as_str() {
        "/dialogs" => Reply::html(DIALOGS),
        "/greets" => Reply::html("<script>alert('Welcome')</script>"),
        "/nested" => Reply::html(NESTED),
        "/frame" => Reply::html(FRAME),
        "/covered" => Reply::html(COVERED),
        "/opener" => Reply::html(OPENER),
        "/popup" => Reply::html(POPUP),
        "/paper" => Reply::new(200, "application/pdf", "%PDF-1.4\n"),
        _ => Reply::html("<title>Plain</title>"),
    })
    .await;
    rig.rule("network", &site.url, "allow").await;
    rig.being("ada").await;
    (site, Browsing(rig, "ada"))
}

fn on(selector: impl Into<Value>) -> Value {
    json!({"selector": selector.into()})
}

#[test]
fn a_being_sees_each_dialog_and_answers_it_itself() {
    setup().run(async |rig| {
        let (site, ada) = shop(rig).await;
        assert_eq!(ada.go(site.at("/greets")).await["dialog"], "Welcome");
        assert_eq!(ada.go(site.at("/dialogs")).await["dismissed_dialog"], "Welcome");
        assert_eq!(ada.run("click", on("#now")).await["dialog"], "Name?");
        assert_eq!(ada.run("answer_dialog", json!({"accept": true, "text": "Ada"})).await["title"], "Ada");
        fails(ada.attempt("answer_dialog", json!({"accept": true})).await, NotFound, "no dialog");

        ada.script("setTimeout(() => document.title = confirm('Delete all drafts?'), 1000)").await;
        fails(ada.attempt("wait_for_element", on("#never")).await, Conflict, "Delete all drafts?");
        fails(ada.attempt("click", on("#now")).await, Conflict, "Delete all drafts?");
        assert_eq!(ada.run("answer_dialog", json!({"accept": false})).await["title"], "false");
    });
}

#[test]
fn shadow_roots_frames_and_covered_controls_can_be_read_and_used() {
    setup().run(async |rig| {
        let (site, ada) = shop(rig).await;
        ada.go(site.at("/nested")).await;
        let page = ada.run("get_page_text", json!({})).await;
        assert_eq!(page["text"], "Before\nInside slotted\nBuy\n\n[In the frame #pay]\nCardPay");
        let selectors: Vec<&Value> =
            page["fields"].as_array().unwrap().iter().map(|it| &it["selector"]).collect();
        assert_eq!(selectors, ["x-card >>> button", "#pay >>> input[name=\"card\"]", "#pay >>> button"]);
        assert_eq!(
            ada.run("get_page_text", on("#pay >>> body")).await["fields"][1]["selector"],
            "#pay >>> button"
        );
        assert_eq!(ada.run("click", on(selectors[0].clone())).await["title"], "shadow");
        ada.run("input", json!({"selector": selectors[1], "text": "42"})).await;
        assert_eq!(ada.run("click", on(selectors[2].clone())).await["url"], site.at("/nested"));
        assert_eq!(site.hit("/paid", 1).await.path, "/paid?42");

        ada.go(site.at("/covered")).await;
        fails(ada.attempt("click", on("#off")).await, Conflict, "it is disabled");
        for selector in ["#agree", "#news"] {
            assert_eq!(ada.run("click", on(selector)).await["checked"], true, "{selector}");
        }
        assert_eq!(ada.run("click", on("#last")).await["title"], "last");
        ada.script("document.all.wall.hidden = false").await;
        fails(ada.attempt("click", on("#last")).await, Conflict, "that says: Accept cookies");

        assert!(ada.go(site.at("/paper")).await["note"].as_str().unwrap().contains("PDF"));
        fails(ada.attempt("get_page_text", json!({})).await, Failed, "PDF");
    });
}

#[test]
fn a_popup_that_closes_a_page_that_loops_and_one_that_hoards_memory_are_no_crashes() {
    setup().run(async |rig| {
        let (site, ada) = shop(rig).await;
        ada.go(site.at("/opener")).await;
        assert_eq!(ada.run("click", on("button")).await["title"], "Popup");
        ada.run("click", on("button")).await;
        assert_eq!(ada.run("wait_for_element", on("#in")).await["text"], "Signed in");

        let hoard = "const held = []; try { while (held.length < 40) held.push(new ArrayBuffer(5e7)) } catch {} return held.length";
        assert!(!cfg!(target_os = "linux") || ada.script(hoard).await.as_u64().unwrap() < 32);

        ada.script("document.documentElement.remove()").await;
        assert_eq!(ada.text().await, "");

        ada.go(site.at("/")).await;
        ada.script("setTimeout(() => { fetch('/loops'); for (;;); }, 3000)").await;
        site.hit("/loops", 1).await;
        assert_eq!(ada.go(site.at("/other")).await["title"], "Plain");
        assert!(rig.events("worker_restarted").await.is_empty());
    });
}

#[test]
fn a_being_waits_for_the_browser_that_another_turn_still_uses() {
    setup().setting("web.browsers", 1).run(async |rig| {
        let site = club_of(rig, &["ada", "bob"]).await;
        let (go_on, open) =
            (Arc::new(Semaphore::new(0)), json!({"action": "navigate", "url": site.at("/login")}));
        let typing = call("webview_browser", json!({"action": "input", "selector": "textarea", "text": "a"}));
        rig.model.script(steps([call("webview_browser", open), typing.after(&go_on)]));
        rig.tell("ada", "Fill it in.").await;
        rig.wait_for("tool_finished", 4).await;
        rig.tell("bob", "Fill it in.").await;
        rig.wait_for("tool_called", 5).await;
        go_on.add_permits(2);
        rig.idle().await;
        let finished = rig.events("turn_finished").await;
        assert!(
            finished.len() == 2 && finished.iter().all(|turn| turn.data["failed_calls"] == json!([])),
            "{finished:?}"
        );
    });
}
