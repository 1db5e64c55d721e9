//! The little that a transcript cannot tell. All of it is bounded, and any of it may be lost.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use hashlink::LruCache;

use super::Policy;
use crate::model::Reply;
use crate::{Call, Digest, Price, Progress, Totals, Usage};

const MAX_POLICIES: usize = 64;
const MAX_STANDINGS: usize = 100_000;
const MAX_ANSWERS: usize = 10_000;

pub(super) struct Memory {
    /// The newest is last.
    policies: Mutex<Vec<Arc<Policy>>>,
    standings: Mutex<LruCache<u64, Standing>>,
    /// A selector's picks and summaries, by a hash of what they were made from.
    answers: Mutex<LruCache<Digest, String>>,
}

/// Where a conversation stood after one reply of the model.
#[derive(Clone)]
pub(super) struct Standing {
    pub(super) policy: Arc<Policy>,
    /// How many of the model's turns are in `totals`.
    pub(super) turns: usize,
    totals: Totals,
    started: Instant,
}

impl Standing {
    pub(super) fn new(policy: Arc<Policy>) -> Self {
        Self { policy, turns: 0, totals: Totals::default(), started: Instant::now() }
    }

    pub(super) fn progress(&self) -> Progress {
        Progress { totals: self.totals, seconds: self.started.elapsed().as_secs_f64() }
    }

    pub(super) fn spend(&mut self, call: &Call) {
        self.totals.add(call);
    }

    /// Counts the turns that this process did not see, given an estimate for each of all.
    pub(super) fn catch_up(&mut self, estimates: &[Usage], price: Option<Price>) {
        for &usage in estimates.iter().skip(self.turns) {
            self.totals.usage += usage;
            if let Some(price) = price {
                *self.totals.usd.get_or_insert(0.0) += price.usd(usage);
            }
        }
        self.turns = estimates.len();
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Two conversations with one task and no id part ways at the model's first reply, so a standing
/// is filed under the reply that it follows.
fn key(conversation: &Digest, turns: usize, reply: &Reply) -> u64 {
    let ids: Vec<_> = reply.calls.iter().map(|call| &call.id).collect();
    Digest::of(&(conversation, turns, &ids, ids.is_empty().then(|| reply.text.trim()))).number()
}

impl Memory {
    pub(super) fn new(policy: Policy) -> Self {
        Self {
            policies: Mutex::new(vec![policy.into()]),
            standings: Mutex::new(LruCache::new(MAX_STANDINGS)),
            answers: Mutex::new(LruCache::new(MAX_ANSWERS)),
        }
    }

    pub(super) fn add_policy(&self, policy: Policy) {
        let mut policies = lock(&self.policies);
        policies.retain(|known| known.version != policy.version);
        policies.push(policy.into());
        if policies.len() > MAX_POLICIES {
            policies.remove(0);
        }
    }

    /// The policy of that version if it is known, else the newest.
    pub(super) fn policy(&self, version: Option<&str>) -> Arc<Policy> {
        let policies = lock(&self.policies);
        let named = policies.iter().find(|policy| Some(policy.version.as_str()) == version);
        named.or(policies.last()).cloned().unwrap_or_default()
    }

    pub(super) fn standing(
        &self,
        conversation: &Digest,
        turns: usize,
        reply: &Reply,
    ) -> Option<Standing> {
        let key = key(conversation, turns, reply);
        lock(&self.standings).get(&key).cloned()
    }

    pub(super) fn keep_standing(&self, conversation: &Digest, reply: &Reply, standing: Standing) {
        let key = key(conversation, standing.turns, reply);
        lock(&self.standings).insert(key, standing);
    }

    pub(super) fn answer(&self, key: &Digest) -> Option<String> {
        lock(&self.answers).get(key).cloned()
    }

    /// The first answer stays, so that two tries of one request agree.
    pub(super) fn keep_answer(&self, key: Digest, answer: String) -> String {
        lock(&self.answers).entry(key).or_insert(answer).clone()
    }
}
