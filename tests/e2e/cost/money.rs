//! Prices, the default caps, and how near reservations and estimates are to the bill.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::SeqCst},
};

use silica::commands::{Cancel, ListNotices, ShowPrices, ShowUsage, UpdatePrices, UsageReport};
use silica_tests::{
    site::{Reply, Site},
    *,
};
use tokio::{io::AsyncReadExt, net::TcpListener};

use super::{DAY, set_clock};
use crate::cli::binary::Binary;

/// It costs $5 for a million tokens of prompt and $25 for a million of output, and sits behind a keyless gateway.
fn opus(script: impl Fn(&Seen) -> Say + Send + Sync + 'static) -> Setup {
    Setup::new(script).env("SILICA_MODEL", "claude-opus-5").env("SILICA_CONTEXT_TOKENS", "")
}

fn with_usage(answer: Say, usage: Value) -> Say {
    let Say::Chunks(mut chunks) = answer else { panic!("not a stream") };
    chunks[0]["usage"] = usage;
    Say::Chunks(chunks)
}

/// The provider's side of the bill, in millionths of a dollar. It counts four bytes a token.
#[derive(Clone, Default)]
struct Bill(Arc<AtomicU64>);

impl Bill {
    /// Writes `tokens` of output, unless the request's limit cuts that off.
    fn charge(&self, seen: &Seen, answer: Say, tokens: u64) -> Say {
        let (prompt, output) = (seen.bytes as u64 / 4, tokens.min(seen.body["max_tokens"].as_u64().unwrap()));
        self.0.fetch_add(prompt * 5 + output * 25, SeqCst);
        let answer =
            if output < tokens { Say::delta(json!({"content": "Half a"}), "length") } else { answer };
        with_usage(answer, json!({"prompt_tokens": prompt, "completion_tokens": output}))
    }

    fn dollars(&self) -> f64 {
        self.0.load(SeqCst) as f64 / 1e6
    }
}

fn go_on() -> Say {
    call("system", json!({"action": "list_beings", "limit": 1}))
}

async fn usage(rig: &Rig) -> UsageReport {
    rig.engine().run(ShowUsage::default()).await.unwrap()
}

async fn booked(rig: &Rig) -> f64 {
    usage(rig).await.total.figures.cost.unwrap_or(0.0)
}

async fn notices(rig: &Rig) -> Vec<String> {
    rig.engine().run(ListNotices::default()).await.unwrap().items.into_iter().map(|it| it.text).collect()
}

#[test]
fn nine_tenths_of_a_cap_of_fifty_cents_can_be_used_and_it_is_never_passed() {
    // Beings at once, the output limit, and the output of each call.
    for (beings, limit, output) in [(1, 8192, 100), (1, 128_000, 3000), (8, 128_000, 100), (8, 8192, 1000)] {
        let bill = Bill::default();
        let provider = bill.clone();
        let setup =
            opus(move |seen| provider.charge(seen, go_on(), output)).setting("budgets.day_money", "$0.50");
        setup.setting("AIClients.Default.MaxOutputTokens", limit).run(async |rig| {
            set_clock(rig, "2031-03-10T12:00:00Z");
            for name in (0..beings).map(|number| format!("b{number}")) {
                rig.being(&name).await;
                rig.tell(&name, "Go.").await;
            }
            rig.at_rest().await;
            assert!((0.45..=0.5).contains(&bill.dollars()), "{beings} {limit} {output}: {}", bill.dollars());
            assert!((booked(rig).await - bill.dollars()).abs() < 1e-9);
            let mut told = rig.events("notice_posted").await;
            told.retain(|notice| notice.data["topic"] == "limit");
            assert_eq!(told.len(), beings);
            for notice in told {
                let outcome = notice.data.to_string();
                assert!(
                    outcome.contains("of its $0.50")
                        && outcome.contains("silica config set budgets.day_money"),
                    "{outcome}"
                );
            }
        });
    }
}

#[test]
fn a_reservation_follows_the_last_count_also_after_a_restart() {
    let bill = Bill::default();
    opus(move |seen| bill.charge(seen, say("done"), 10)).run(async |rig| {
        rig.ask("curator", "Hello.").await;
        rig.restart().await;
        rig.ask("curator", "Hello again.").await;
        let tokens = async |kind| rig.events(kind).await[1].data["cost"]["prompt_tokens"].as_u64().unwrap();
        let (reserved, counted) = (tokens("cost_reserved").await, tokens("cost_settled").await);
        assert!((counted..counted * 11 / 10).contains(&reserved), "{reserved} for {counted}");
    });
}

#[test]
fn a_cap_holds_behind_a_gateway_that_adds_text_of_its_own() {
    let usage = json!({"prompt_tokens": 40_000, "completion_tokens": 10});
    opus(move |_| with_usage(go_on(), usage.clone())).setting("budgets.day_money", 0.5).run(async |rig| {
        set_clock(rig, "2031-03-10T12:00:00Z");
        rig.engine().ask("curator", "Go.").await.unwrap_err();
        assert!((0.4..=0.5).contains(&booked(rig).await), "{}", booked(rig).await);
    });
}

#[test]
fn by_default_a_runaway_stops_at_ten_dollars_until_the_cap_is_raised_or_the_day_ends() {
    let bill = Bill::default();
    let provider = bill.clone();
    opus(move |seen| provider.charge(seen, go_on(), 30_000)).run(async |rig| {
        set_clock(rig, "2031-03-10T12:00:00Z");
        let runaway = async |rig: &Rig| rig.engine().ask("curator", "Go.").await.unwrap_err().message;
        let message = runaway(rig).await;
        assert!(message.contains("`silica config set budgets.day_money 2"), "{message}");
        assert!((9.0..=10.0).contains(&bill.dollars()), "{}", bill.dollars());
        rig.call("config", json!({"action": "write", "key": "budgets.day_money", "value": "$20"})).await;
        runaway(rig).await;
        assert!((18.0..=20.0).contains(&bill.dollars()), "{}", bill.dollars());
        rig.clock.advance(DAY);
        runaway(rig).await;
        assert!(bill.dollars() > 36.0);
        let told = notices(rig).await.into_iter().filter(|text| text.contains("capped at $10 a day"));
        assert_eq!(told.count(), 1);
    });
}

#[test]
fn a_model_without_a_price_is_capped_in_tokens_and_a_local_one_is_not() {
    let heavy = |seen: &Seen| {
        let answer = if seen.round() < 30 { go_on() } else { say("done") };
        with_usage(answer, json!({"prompt_tokens": 100, "completion_tokens": seen.body["max_tokens"]}))
    };
    for (key, is_capped) in [("sk-gateway-0123456789", true), ("", false)] {
        Setup::new(heavy)
            .env("SILICA_API_KEY", key)
            .setting("AIClients.Default.MaxOutputTokens", 100_000)
            .run(async |rig| {
                set_clock(rig, "2031-03-10T12:00:00Z");
                let error = rig.engine().ask("curator", "Go.").await.err();
                assert_eq!(
                    error.is_some_and(|error| error.message.contains("budgets.unpriced_day_tokens")),
                    is_capped
                );
                let unpriced = usage(rig).await.total.unpriced_tokens;
                assert_eq!(
                    unpriced.map(|tokens| (1_800_000..=2_000_000).contains(&tokens)),
                    is_capped.then_some(true)
                );
                assert_eq!(
                    notices(rig).await.iter().any(|text| text.contains("2000000 tokens a day")),
                    is_capped
                );
            });
    }
}

#[test]
fn cached_tokens_long_prompts_and_a_reported_cost_are_counted() {
    let cached = json!({"cached_tokens": 80_000, "cache_write_tokens": 10_000});
    let byok = json!({"prompt_tokens": 9, "cost": 0.01, "is_byok": true, "cost_details": {"upstream_inference_cost": 0.2}});
    for (model, input_price, usage, dollars) in [
        (
            "claude-opus-5",
            None,
            json!({"prompt_tokens": 100_000, "prompt_tokens_details": cached}),
            0.05 + 0.04 + 0.0625,
        ),
        (
            "claude-opus-5",
            Some(10),
            json!({"prompt_tokens": 100_000, "prompt_tokens_details": cached}),
            0.305,
        ),
        ("openai/gpt-5.5", None, json!({"prompt_tokens": 272_000, "completion_tokens": 1000}), 1.36 + 0.03),
        ("openai/gpt-5.5", None, json!({"prompt_tokens": 300_000, "completion_tokens": 1000}), 3.0 + 0.045),
        ("openai/gpt-5.5", None, json!({"prompt_tokens": 1000, "cost": 0.0123}), 0.0123),
        ("an-alias", None, byok, 0.21),
    ] {
        let setup = Setup::new(move |_| with_usage(say("done"), usage.clone())).env("SILICA_MODEL", model);
        input_price
            .into_iter()
            .fold(setup, |setup, price| setup.setting("AIClients.Default.InputPrice", price))
            .run(async |rig| {
                rig.ask("curator", "Hello.").await;
                assert!((booked(rig).await - dollars).abs() < 1e-9, "{model}: {}", booked(rig).await);
            });
    }
}

#[test]
fn a_call_that_is_cancelled_or_stopped_is_booked_near_its_cost_and_marked_as_an_estimate() {
    for is_cancelled in [true, false] {
        let begun = vec![json!({"choices": [{"delta": {"content": "x".repeat(400)}}]})];
        // A model that doesn't reason, so that the time before the cancellation counts for nothing.
        opus(move |_| Say::Stall(begun.clone())).setting("AIClients.Default.Thinking", false).run(
            async |rig| {
                let mut streamed = rig.core().live.subscribe();
                let turn = rig.tell("curator", "Write at length.").await;
                while !matches!(streamed.recv().await.unwrap().piece, silica_core::live::Piece::Text(_)) {}
                let real = (rig.model.last().bytes / 4 * 5 + 100 * 25) as f64 / 1e6;
                assert!(usage(rig).await.reserved.unwrap().cost.unwrap() > real * 5.0);
                if is_cancelled {
                    rig.engine().run(Cancel { turn }).await.unwrap();
                } else {
                    rig.model.script(|_| http(401, "no"));
                    rig.stop().await;
                    rig.start().await;
                }
                rig.idle().await;
                let total = usage(rig).await.total;
                assert!((real..real * 1.5).contains(&total.figures.cost.unwrap()), "{total:?} for {real}");
                assert_eq!(total.estimated, Some(total.figures));
                let audit = rig.call("token_audit", json!({"action": "summary"})).await;
                assert_eq!(audit["items"][0]["estimated"]["cost"], audit["cost"]);
                let shown = Binary::beside(rig).stdout(&["usage"]).await;
                assert!(shown.contains("~$0.0") && shown.contains("estimated"), "{shown}");
            },
        );
    }
}

#[test]
fn dropped_connections_and_refusals_cost_nothing() {
    opus(|_| http(529, "Overloaded")).setting("limits.model_attempts", 2).run(async |rig| {
        rig.engine().ask("curator", "Hello.").await.unwrap_err();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        rig.environment
            .insert("SILICA_MODEL_URL".to_owned(), format!("http://{}/v1", listener.local_addr().unwrap()));
        tokio::spawn(async move {
            while let Ok((mut connection, _)) = listener.accept().await {
                let _ = connection.read(&mut [0; 1 << 16]).await;
            }
        });
        rig.restart().await;
        rig.engine().ask("curator", "Hello.").await.unwrap_err();
        assert_eq!(
            (rig.events("model_requested").await.len(), usage(rig).await.total.figures.total_tokens),
            (4, 0)
        );
    });
}

#[test]
fn the_first_run_on_the_command_line_says_what_the_model_costs_and_what_the_cap_is() {
    opus(|_| say("done")).run(async |rig| {
        let silica = Binary::instead_of(rig).await;
        let first = silica.run(&["ask", "Hello."]).await.stderr;
        assert!(first.contains("costs $5 for a million") && first.contains("capped at $10 a day"), "{first}");
        assert_eq!(silica.run(&["ask", "Hello."]).await.stderr, "");
    });
}

#[test]
fn downloaded_prices_apply_at_once_and_a_bad_download_changes_nothing() {
    let source = json!({
        "sample_spec": {"max_input_tokens": "text"},
        "claude-opus-5": {
            "litellm_provider": "anthropic", "mode": "chat", "max_input_tokens": 50_000, "max_output_tokens": 700,
            "input_cost_per_token": 1e-3, "output_cost_per_token": 2e-3, "input_cost_per_token_above_200k_tokens": 3e-3,
        },
    });
    opus(|_| say("done")).setting("budgets.day_money", "none").run(async |rig| {
        let source = source.to_string();
        let site = Site::start(move |hit| match hit.path.as_str() {
            "/prices.json" => Reply::text(source.clone()),
            "/empty.json" => Reply::text("{}"),
            _ => Reply::new(404, "text/plain", "no"),
        })
        .await;
        set_clock(rig, "2031-03-10T12:00:00Z");
        rig.ask("curator", "Hello.").await;
        let (silica, before) = (Binary::beside(rig), booked(rig).await);
        assert!(
            silica
                .stdout(&["prices", "--update", &site.at("/prices.json")])
                .await
                .contains("2031-03-10 has 1 models")
        );
        for path in ["/empty.json", "/gone.json"] {
            let mut update = UpdatePrices::default();
            update.url = Some(site.at(path));
            assert!(rig.engine().run(update).await.unwrap_err().message.contains("stay as they were"));
        }
        rig.ask("curator", "Hello.").await;
        assert!((booked(rig).await - before - 0.12).abs() < 1e-9);
        assert_eq!(rig.model.last().body["max_tokens"], 700);
        assert!(silica.stdout(&["prices", "claude-opus-5"]).await.contains("$3000"));
        let mut dropped = ShowPrices::default();
        dropped.model = Some("gpt-5.5".to_owned());
        assert_eq!(
            rig.engine().run(dropped).await.unwrap().listing.unwrap().max_output_tokens,
            Some(128_000)
        );
    });
}
