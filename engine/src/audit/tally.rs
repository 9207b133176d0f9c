//! Adding up what left, by destination and by permission, in bounded lists.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use silica_events::{Seq, Timestamp, Visibility, Way};

use super::{
    permit::{Permit, PermitKind},
    scope::host_and_port,
    sent::SentItem,
};

/// The most items that each list of a report has.
pub const MAX_LISTED: usize = 1000;

/// What went to one destination in one way.
#[derive(Default)]
pub struct Destination {
    pub times: u64,
    pub bytes: u64,
    pub beings: BTreeSet<Option<String>>,
    /// The numbers of the permissions.
    pub permits: BTreeSet<usize>,
    /// How often the content was not seen.
    pub unseen: u64,
    /// Whether one record stands for many requests.
    pub has_repeats: bool,
}

/// A permission, and how often it let something out.
pub struct UsedPermit {
    pub permit: Arc<Permit>,
    pub times: u64,
    pub beings: BTreeSet<Option<String>>,
    pub first_used: Timestamp,
}

/// The first items of some kind, each with the numbers of its permissions.
#[derive(Default)]
pub struct Listed {
    pub items: Vec<(SentItem, BTreeSet<usize>)>,
    /// How many there are in all.
    pub count: u64,
}

#[derive(Default)]
pub struct Tally {
    /// By host and port, and way.
    pub destinations: BTreeMap<(String, Way), Destination>,
    /// The permissions, whose numbers start at 1.
    pub permits: Vec<UsedPermit>,
    numbers: BTreeMap<(PermitKind, Option<Seq>, String), usize>,
    pub files: Listed,
    /// What else had content, or may have had, except prompts.
    pub with_content: Listed,
    /// Requests with nothing but an address and headers.
    pub bare: Listed,
    /// How many items had their content unseen.
    pub unseen: u64,
}

impl Tally {
    pub fn add(&mut self, item: SentItem) {
        let numbers: BTreeSet<usize> =
            item.permissions.iter().map(|permit| self.number(permit, &item)).collect();
        for used in numbers.iter().map(|number| number - 1) {
            self.permits[used].times += 1;
            self.permits[used].beings.insert(item.being.clone());
        }
        let is_unseen = matches!(item.visibility, Visibility::Bytes | Visibility::Nothing);
        let to = self.destinations.entry((site(&item.destination), item.way)).or_default();
        // A file that was handed to a page is counted in the request that sends it.
        let bytes = if item.way == Way::Browser && item.file.is_some() { 0 } else { item.bytes };
        (to.times, to.bytes) = (to.times + 1, to.bytes.saturating_add(bytes));
        to.beings.insert(item.being.clone());
        to.permits.extend(&numbers);
        to.unseen += u64::from(is_unseen);
        to.has_repeats |= item.visibility == Visibility::Repeated;
        self.unseen += u64::from(is_unseen);
        let listed = match item.way {
            _ if item.file.is_some() => &mut self.files,
            Way::Model | Way::Embeddings => return,
            _ if item.visibility == Visibility::Repeated => return,
            _ if item.bytes > 0 || item.note.is_some() => &mut self.with_content,
            _ => &mut self.bare,
        };
        listed.count += 1;
        listed.items.extend((listed.items.len() < MAX_LISTED).then_some((item, numbers)));
    }

    /// All of the user's own calls count as one permission, as do all uses of a being's own folder.
    fn number(&mut self, permit: &Arc<Permit>, item: &SentItem) -> usize {
        let is_by_resource = matches!(permit.kind, PermitKind::Setting | PermitKind::Callback);
        let name = if is_by_resource { permit.resource.clone() } else { String::new() };
        *self.numbers.entry((permit.kind, permit.id, name)).or_insert_with(|| {
            let (permit, beings) = (Arc::clone(permit), BTreeSet::new());
            self.permits.push(UsedPermit { permit, times: 0, beings, first_used: item.time });
            self.permits.len()
        })
    }
}

/// A destination's host, with its port unless that is one of the web's usual two.
pub fn site(destination: &str) -> String {
    match host_and_port(destination) {
        (host, None | Some(80 | 443)) => host.to_owned(),
        (host, Some(port)) => format!("{host}:{port}"),
    }
}
