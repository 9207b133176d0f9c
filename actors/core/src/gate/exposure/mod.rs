//! The inputs of the exposure rule: whether outside text has reached a call's prompt, where the call sends
//! something, and who named those places.
//!
//! All of it is derived from the log, and only for a call that could send something out. `decide` applies the rule.

mod addresses;
mod arguments;
mod explain;
mod history;
mod links;
mod prohibitions;
mod source;
mod words;

use std::sync::Arc;

use serde_json::{Map, Value};
use silica_events::{
    ApprovalReason, BeingId, Clearance, DecisionInputs, Destination, Draft, ExposedAct, Exposure,
    ExposureTracked, Permission, PermissionType, Requester, Seq, Stream,
};
use url::Url;

use super::{Policy, covering, decide, resource};
use crate::{Core, Error, Registry, Result, blocking::blocking};

pub(super) use explain::explain;
pub use source::{OUTSIDE_NOTE, TextOrigins};

/// Each destination is looked for in the whole conversation, so their number is bounded.
const MAX_DESTINATIONS: usize = 256;
/// Where a rule or an answer vouches for a destination, the user's words matter only to a later `what-if`. They are
/// then looked for in this many events, so that an everyday call costs the same in a long conversation.
const RECENT_EVENTS: usize = 100;

/// What a call of a tool that isn't built in can do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// It may send something to someone.
    #[default]
    Sends,
    /// It only reads, perhaps at a URL that it is given.
    Reads,
    /// It reaches nobody but its own store, and destroys nothing.
    StaysAtHome,
    /// It may destroy something.
    Destroys,
}

/// What a request would take out of the turn.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Outflow {
    /// For a URL, anything that the model chose. Other requests take nothing out.
    #[default]
    Usual,
    /// A GET of this URL, with no header or body of the model's.
    PlainGet(Url),
    /// Nothing: a page makes the request by itself.
    ByPage,
    /// The arguments of a tool that isn't built in.
    Tool(Arc<ToolUse>),
    /// A new soul or class.
    Instructions,
}

/// A call of a tool that isn't built in.
#[derive(Debug, PartialEq)]
pub struct ToolUse {
    /// The tool's `function` resource, without the action.
    pub name: String,
    /// What the call can do.
    pub reach: Reach,
    /// The call's arguments.
    pub arguments: Map<String, Value>,
    /// The arguments whose schema lists their values, so that they can't carry text.
    pub fixed: Vec<String>,
}

/// A place that a call sends to.
#[derive(Debug, Clone, PartialEq)]
struct Target {
    permission: Permission,
    /// The URL, if the call is no more than a GET of it.
    link: Option<String>,
}

impl ToolUse {
    /// The recipients and hosts that the call names.
    pub fn recipients(&self) -> Vec<Permission> {
        let targets = arguments::targets(self);
        targets.iter().map(|target| resource::as_recipient(&target.permission)).collect()
    }
}

impl Outflow {
    /// What the rule looks at, or `None` if it doesn't apply.
    fn parts(&self, request: &Permission) -> Option<(ExposedAct, Vec<Target>)> {
        let request_to = |link| (ExposedAct::Requests, vec![Target { permission: request.clone(), link }]);
        match self {
            Self::Usual => (request.permission_type == PermissionType::Network).then(|| request_to(None)),
            Self::PlainGet(url) => Some(request_to(Some(url.to_string()))),
            Self::ByPage => None,
            Self::Instructions => Some((ExposedAct::Instructs, Vec::new())),
            Self::Tool(tool) => match tool.reach {
                Reach::StaysAtHome => None,
                Reach::Reads => Some((ExposedAct::Requests, arguments::targets(tool))),
                Reach::Sends => Some((ExposedAct::Sends(tool.name.clone()), arguments::targets(tool))),
                Reach::Destroys => Some((ExposedAct::Destroys(tool.name.clone()), Vec::new())),
            },
        }
    }
}

/// Adds the exposure rule's inputs to those of a decision, if the rule applies to it. `call` is a call of `turn`.
pub(crate) async fn add(
    core: &Core,
    (being, turn, call): (BeingId, Seq, Seq),
    inputs: DecisionInputs,
    outflow: &Outflow,
) -> Result<DecisionInputs> {
    let is_open = inputs.requester != Requester::User && inputs.bar.is_none();
    let parts = (is_open && !decide::requires_approval(&inputs)).then(|| outflow.parts(&inputs.request));
    let Some((act, targets)) = parts.flatten() else { return Ok(inputs) };
    let is_too_many = targets.len() > MAX_DESTINATIONS;
    let mut exposure = Exposure {
        source: Seq::START,
        act,
        destinations: Vec::new(),
        waived_by: covering(core, being, &inputs.request, None)?.even_exposed,
    };
    let mut extended = inputs.clone();
    // Past the limit, one destination that nothing vouches for stands for them all.
    let beyond = [Target { permission: resource::recipient(""), link: None }];
    for Target { permission, .. } in if is_too_many { &beyond[..] } else { &targets } {
        let mut cleared = None;
        for scope in [permission, &resource::as_recipient(permission)] {
            let covering = covering(core, being, scope, None)?;
            cleared = cleared.or(covering.even_exposed.map(Clearance::Grant));
            covering.add_to(&mut extended);
        }
        exposure.destinations.push(Destination { target: permission.clone(), cleared, first_seen: None });
    }
    // If the user's answers alone settle it, no ACL could make the turn's history matter, so that isn't read.
    let demand = Some(ApprovalReason::Exposed(Box::new(exposure.clone())));
    let by_answers = DecisionInputs { rules: Vec::new(), demand, ..extended.clone() };
    if !decide::requires_approval(&by_answers) {
        return Ok(inputs);
    }
    let core = core.clone();
    blocking(move || {
        let Some(source) = source::of(&core, call)? else { return Ok(inputs) };
        if is_too_many {
            return Err(Error::limit(format!(
                "after reading outside text, a call names at most {MAX_DESTINATIONS} addresses and URLs"
            )));
        }
        exposure.source = source;
        look_up(&core, (being, turn, call), &extended, &mut exposure, &targets)?;
        Ok(DecisionInputs { demand: Some(ApprovalReason::Exposed(Box::new(exposure))), ..extended })
    })
    .await
}

/// Looks for each destination in the user's words, and failing that in what the turn was shown.
fn look_up(
    core: &Core,
    (being, turn, call): (BeingId, Seq, Seq),
    inputs: &DecisionInputs,
    exposure: &mut Exposure,
    targets: &[Target],
) -> Result<()> {
    let (mut words, mut shown) = (None, None);
    for (to, target) in exposure.destinations.iter_mut().zip(targets) {
        if to.cleared.is_some() {
            continue;
        }
        let words = match &mut words {
            Some(words) => words,
            empty => empty.insert(words::Words::of(core, being, turn, call)?),
        };
        let is_vouched = decide::is_vouched_by_policy(inputs, &to.target);
        to.cleared = words.find(core, &to.target, if is_vouched { RECENT_EVENTS } else { usize::MAX })?;
        if to.cleared.is_some() || is_vouched {
            continue;
        }
        let shown = match &mut shown {
            Some(shown) => shown,
            empty => empty.insert(links::Shown::of(core, turn, call)?),
        };
        to.first_seen = shown.first_mention(&to.target)?;
        if let Some(link) = &target.link {
            to.cleared = shown.follow(link)?.map(Clearance::Link);
        }
    }
    Ok(())
}

/// Whether outside text has reached the prompt that a call came from.
pub(crate) async fn is_exposed(core: &Core, call: Seq) -> Result<bool> {
    let core = core.clone();
    blocking(move || Ok(source::of(&core, call)?.is_some())).await
}

/// Records that the rule holds from now on, unless that is already recorded.
pub(crate) async fn track(core: &Core) -> Result<()> {
    let policy = core.entity::<Policy>(());
    if policy.read(Policy::tracked_since)?.is_some() {
        return Ok(());
    }
    policy
        .decide_patiently(|policy, batch| {
            if policy.tracked_since().is_none() {
                batch.add(Draft::new(Stream::Policy, ExposureTracked {}));
            }
            Ok(())
        })
        .await
}

pub(crate) fn register(registry: &mut Registry) {
    registry.add(Arc::new(source::FirstOutside::default()));
}
