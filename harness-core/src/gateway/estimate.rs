//! What a conversation's calls cost when another process made them, going by its transcript.

use serde_json::json;

use crate::prompt::Prompter;
use crate::{MASKED, Turn, Usage, Window};

pub(super) const BYTES_PER_TOKEN: usize = 4;

/// The usage of each turn's call, from the size of the request that the configuration made of it.
/// What a request shares with the one before counts as cached.
pub(super) fn usage_by_turn(prompter: &Prompter<'_>, system: &str) -> Vec<Usage> {
    let Prompter { config, offer, transcript } = prompter;
    let (context, turns) = (&config.context, &transcript.turns);
    let head = prompter.system(system).map_or(0, |text| text.len())
        + prompter.examples().map_or(0, |(_, text)| text.len())
        + transcript.opening.task.len()
        + json!(offer.declared_tools()).to_string().len();
    let size_with = |results: usize, turn: &Turn| {
        reply_bytes(turn) + results + turn.follow_up.as_ref().map_or(0, String::len)
    };
    let whole = running_total(turns.iter().map(|turn| {
        size_with(context.results(turn, false).iter().map(|text| text.len()).sum(), turn)
    }));
    let masked =
        running_total(turns.iter().map(|turn| size_with(turn.intents.len() * MASKED.len(), turn)));

    let tokens = |bytes: usize| (bytes / BYTES_PER_TOKEN) as u64;
    let (mut window, mut summarised, mut cached) = (Window::default(), 0, 0);
    let mut is_signed = false;
    let usage = |(count, turn): (usize, &Turn)| {
        if !is_signed {
            summarised = context.summary_end(count, summarised).unwrap_or(summarised);
            let before = std::mem::replace(&mut window, context.window(count, summarised));
            cached = if window == before { cached } else { head };
        }
        is_signed |= turn.reply.signed;
        let unmasked = window.masked.max(window.skipped);
        let input =
            head + masked[unmasked] - masked[window.skipped] + whole[count] - whole[unmasked];
        let cached = std::mem::replace(&mut cached, input);
        Usage {
            input: tokens(input - cached),
            cached_input: tokens(cached),
            cache_write: 0,
            output: tokens(reply_bytes(turn)),
        }
    };
    turns.iter().enumerate().map(usage).collect()
}

fn reply_bytes(Turn { reply, .. }: &Turn) -> usize {
    let calls = reply.calls.iter().map(|call| call.name.len() + call.arguments.len());
    reply.text.len() + calls.sum::<usize>()
}

/// The sum of the first `n` sizes, for each `n` from 0.
fn running_total(sizes: impl Iterator<Item = usize>) -> Vec<usize> {
    let sums = sizes.scan(0, |sum, size| {
        *sum += size;
        Some(*sum)
    });
    [0].into_iter().chain(sums).collect()
}
