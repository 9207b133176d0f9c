//! Adding up what left, by destination and by permission, in bounded lists.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use silica_events::{Seq, Timestamp, Visibility, Way};

use super::{
    permit::{Permit, PermitKind},
    prompted::{Entry, PromptedFile},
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
    /// How often the size is not known.
    pub unmeasured: u64,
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

/// How often a file was in the prompts of one being to one destination.
pub struct Prompting {
    /// The first prompt that held it.
    pub first: SentItem,
    pub turns: u64,
    pub permits: BTreeSet<usize>,
}

#[derive(Default)]
pub struct Tally {
    /// By host and port, and way.
    pub destinations: BTreeMap<(String, Way), Destination>,
    /// The permissions, whose numbers start at 1.
    pub permits: Vec<UsedPermit>,
    numbers: BTreeMap<(PermitKind, Option<Seq>, String), usize>,
    pub files: Listed,
    /// The first files that were in prompts, by path, way in, site and being.
    pub prompted: BTreeMap<(String, Entry, String, Option<String>), Prompting>,
    /// Whether there were more of those.
    pub has_more_prompted: bool,
    /// What else had content, or may have had, except prompts.
    pub with_content: Listed,
    /// Requests with nothing but an address and headers.
    pub bare: Listed,
    /// How many items had their content unseen.
    pub unseen: u64,
}

impl Tally {
    /// Adds an item, with the files that it brings to a model.
    pub fn add(&mut self, item: SentItem, files: &[PromptedFile]) {
        let numbers: BTreeSet<usize> =
            item.permissions.iter().map(|permit| self.number(permit, &item)).collect();
        numbers.iter().for_each(|&number| self.count_use(number, &item));
        files.iter().for_each(|file| self.add_prompted(file, &item, &numbers));
        // A download is given nothing but its address.
        let is_unseen =
            matches!(item.visibility, Visibility::Bytes | Visibility::Nothing) && item.way != Way::Download;
        let to = self.destinations.entry((site(&item.destination), item.way)).or_default();
        // A file that was handed to a page is counted in the request that sends it.
        let bytes = if item.way == Way::Browser && item.file.is_some() { 0 } else { item.bytes };
        (to.times, to.bytes) = (to.times + 1, to.bytes.saturating_add(bytes));
        to.beings.insert(item.being.clone());
        to.permits.extend(&numbers);
        to.unseen += u64::from(is_unseen);
        to.unmeasured += u64::from(!item.is_measured());
        to.has_repeats |= item.visibility == Visibility::Repeated;
        self.unseen += u64::from(is_unseen);
        let listed = match item.way {
            _ if item.file.is_some() => &mut self.files,
            Way::Model | Way::Embeddings => return,
            Way::Download => &mut self.bare,
            _ if item.visibility == Visibility::Repeated => return,
            _ if item.bytes > 0 || item.note.is_some() => &mut self.with_content,
            _ => &mut self.bare,
        };
        listed.count += 1;
        listed.items.extend((listed.items.len() < MAX_LISTED).then_some((item, numbers)));
    }

    fn add_prompted(&mut self, file: &PromptedFile, item: &SentItem, of_prompt: &BTreeSet<usize>) {
        let number = file.permit.as_ref().map(|permit| self.number(permit, item));
        number.into_iter().for_each(|number| self.count_use(number, item));
        let key = (file.path.clone(), file.entry, site(&item.destination), item.being.clone());
        if self.prompted.len() >= MAX_LISTED && !self.prompted.contains_key(&key) {
            self.has_more_prompted = true;
            return;
        }
        let new = || Prompting { first: item.clone(), turns: 0, permits: BTreeSet::new() };
        let prompting = self.prompted.entry(key).or_insert_with(new);
        prompting.turns += 1;
        prompting.permits.extend(of_prompt.iter().copied().chain(number));
    }

    fn count_use(&mut self, number: usize, item: &SentItem) {
        let used = &mut self.permits[number - 1];
        used.times += 1;
        used.beings.insert(item.being.clone());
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
