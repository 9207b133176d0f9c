//! Resolving a profile's name to a model that is ready to be called.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use parking_lot::Mutex;
use silica_events::{Dialect, ModelFault, Parameters};
use silica_models::{Endpoint, Model, ModelError, Provider};
use tokio::sync::{OnceCell, Semaphore};

use super::{Resolved, endpoint, key_notice, listing};
use crate::{
    Core,
    settings::{ANY_MODEL, LOCAL_PROFILE, Limit, OLLAMA_PROFILE, Profile, Settings},
    text,
};

const ABORT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(2);

/// Shows the user a sentence before a key from the environment is first used. It must not block for long.
pub type Announce = Box<dyn Fn(&str) + Send + Sync>;

/// Makes the model that a profile of the `local` provider names. It does no I/O.
pub type BuiltIn = Box<dyn Fn(&str) -> Arc<dyn Model> + Send + Sync>;

/// Wraps a small model so that it is offered short functions. The engine registers it.
pub struct ShortFunctions(pub fn(Arc<dyn Model>) -> Arc<dyn Model>);

/// The models of one engine.
pub struct Models {
    embedded: Vec<(String, Arc<dyn Model>)>,
    built_in: Option<BuiltIn>,
    announce: Option<Announce>,
    /// The notices that have already been shown.
    announced: Mutex<HashSet<String>>,
    /// Whether the last check found no usable Ollama.
    lacks_ollama: AtomicBool,
    /// The cached lookups, by profile name.
    resolved: Mutex<HashMap<String, Arc<Resolution>>>,
    slots: Mutex<Option<(Limit, Arc<Semaphore>)>>,
}

/// One lookup of a profile. All callers who ask while it runs share its outcome.
struct Resolution {
    inputs: ResolutionInputs,
    outcome: OnceCell<Result<Arc<Resolved>, ModelError>>,
}

/// The settings and the secrets that a profile is resolved from.
#[derive(PartialEq)]
struct ResolutionInputs {
    profile: Profile,
    endpoint: Endpoint,
}

impl Models {
    pub(crate) fn new(
        embedded: Vec<(String, Arc<dyn Model>)>,
        built_in: Option<BuiltIn>,
        announce: Option<Announce>,
    ) -> Self {
        let (announced, lacks_ollama, resolved, slots) = Default::default();
        Self { embedded, built_in, announce, announced, lacks_ollama, resolved, slots }
    }

    /// Returns the semaphore that limits concurrent calls. After the limit is changed, earlier calls no
    /// longer count.
    pub(super) fn slots(&self, limit: Limit) -> Arc<Semaphore> {
        let mut slots = self.slots.lock();
        slots.take_if(|(made_for, _)| *made_for != limit);
        Arc::clone(&slots.get_or_insert_with(|| (limit, Arc::new(Semaphore::new(limit.size())))).1)
    }

    /// Waits until the calls that a shutdown has aborted are gone, and so have recorded their estimates.
    pub(crate) async fn calls_ended(&self) {
        let slots = self.slots.lock().clone();
        if let Some((limit, slots)) = slots {
            let _ = tokio::time::timeout(ABORT_TIMEOUT, slots.acquire_many(limit.get())).await;
        }
    }

    /// Returns the default profile's name, and the reason for it if the user didn't choose it. For Ollama,
    /// this uses the result of the last [`Self::look_for_default`].
    pub fn default_profile(&self, core: &Core, settings: &Settings) -> (String, Option<String>) {
        let first = self.first_choice(core, settings);
        match self.guessed_ollama(settings, &first).filter(|_| self.lacks_ollama.load(Ordering::Relaxed)) {
            Some(url) => {
                let why = format!(
                    "no model is configured, no key is set and no Ollama at {url} has a model to use"
                );
                (LOCAL_PROFILE.to_owned(), Some(why))
            }
            None => first,
        }
    }

    /// Like [`Self::default_profile`], but first checks for Ollama if the choice depends on it.
    pub async fn look_for_default(&self, core: &Core, settings: &Settings) -> (String, Option<String>) {
        if self.guessed_ollama(settings, &self.first_choice(core, settings)).is_some() {
            let lacking = self.resolve(core, settings, OLLAMA_PROFILE).await.is_err();
            self.lacks_ollama.store(lacking, Ordering::Relaxed);
        }
        self.default_profile(core, settings)
    }

    /// Resolves a being's own profile, or else the default one.
    pub async fn resolve_own(
        &self,
        core: &Core,
        settings: &Settings,
        own: Option<&str>,
    ) -> Option<Arc<Resolved>> {
        let name = match own {
            Some(name) => name.to_owned(),
            None => self.look_for_default(core, settings).await.0,
        };
        self.resolve(core, settings, &name).await.ok()
    }

    /// Returns Ollama's URL if the user didn't choose Ollama, so that the built-in model may replace it. A
    /// user who named one of its models gets an error instead.
    fn guessed_ollama<'a>(
        &self,
        settings: &'a Settings,
        (name, picked): &(String, Option<String>),
    ) -> Option<&'a str> {
        let is_guess = self.built_in.is_some() && picked.is_some() && name == OLLAMA_PROFILE;
        let ollama = settings.profiles.get(OLLAMA_PROFILE).filter(|_| is_guess)?;
        ollama.url.as_deref().filter(|_| ollama.model.as_deref() == Some(ANY_MODEL))
    }

    fn first_choice(&self, core: &Core, settings: &Settings) -> (String, Option<String>) {
        match self.embedded.first() {
            Some((name, _)) if settings.profile.is_none() => (name.clone(), None),
            _ => settings.default_profile(&|name| core.secrets.has(name)),
        }
    }

    /// Returns a profile's canonical name and its settings.
    pub fn find(&self, settings: &Settings, name: &str) -> crate::Result<(String, Profile)> {
        let configured =
            settings.find_profile(name).map(|(name, profile)| (name.to_owned(), profile.clone()));
        match self.embedded(name) {
            Some((name, _)) => Ok((name.clone(), configured.map(|(_, profile)| profile).unwrap_or_default())),
            None => configured,
        }
    }

    /// Looks up a profile's model. The result is cached until the profile's settings change.
    pub async fn resolve(
        &self,
        core: &Core,
        settings: &Settings,
        name: &str,
    ) -> Result<Arc<Resolved>, ModelError> {
        let (name, profile) =
            self.find(settings, name).map_err(|error| ModelError::new(ModelFault::Account, error.message))?;
        let inputs = ResolutionInputs { endpoint: endpoint(core, settings, &name, &profile)?, profile };
        if let Some((announce, notice)) =
            self.announce.as_ref().zip(key_notice(core, settings, &name, &inputs.profile))
        {
            // The lock is held while the user is told, so that no other call can go out before that.
            let mut announced = self.announced.lock();
            if !announced.contains(&notice) {
                announce(&notice);
                announced.insert(notice);
            }
        }
        let resolution = self.resolution(&name, inputs);
        resolution.outcome.get_or_init(|| self.look_up(core, name, &resolution.inputs)).await.clone()
    }

    /// Returns the cached lookup if it has the same inputs and has not failed, or else a new one.
    fn resolution(&self, name: &str, inputs: ResolutionInputs) -> Arc<Resolution> {
        let mut all = self.resolved.lock();
        let is_valid = |known: &&Arc<Resolution>| {
            known.inputs == inputs && known.outcome.get().is_none_or(Result::is_ok)
        };
        if let Some(known) = all.get(name).filter(is_valid) {
            return Arc::clone(known);
        }
        let new = Arc::new(Resolution { inputs, outcome: OnceCell::new() });
        all.insert(name.to_owned(), Arc::clone(&new));
        new
    }

    async fn look_up(
        &self,
        core: &Core,
        name: String,
        inputs: &ResolutionInputs,
    ) -> Result<Arc<Resolved>, ModelError> {
        let (mut model, model_name) = match self.embedded(&name) {
            Some((_, model)) => {
                (Arc::clone(model), inputs.profile.model.clone().unwrap_or_else(|| name.clone()))
            }
            None if inputs.profile.provider == Some(Dialect::Local) => {
                let missing =
                    "this build has no built-in model (the feature `local`); `silica init` sets another up";
                let built_in =
                    self.built_in.as_ref().ok_or_else(|| ModelError::new(ModelFault::Account, missing))?;
                let model_name = inputs.profile.model.as_deref().unwrap_or(ANY_MODEL);
                (built_in(model_name), model_name.to_owned())
            }
            None => connect(&name, inputs.endpoint.clone()).await?,
        };
        let mut described = model.describe().await?;
        let is_small = inputs.profile.short_functions.unwrap_or(described.is_small && described.local);
        let mut records_questions = false;
        if let Ok(ShortFunctions(wrap)) = core.registry().get::<ShortFunctions>()
            && (is_small || described.dialect == Dialect::Local)
        {
            records_questions = inputs.profile.url.is_some() && described.dialect != Dialect::Local;
            model = match records_questions {
                true => Arc::new(super::questions::WithRecords { model, wrap: *wrap }) as Arc<dyn Model>,
                false => wrap(model),
            };
            described = model.describe().await?;
        }
        let listed = if described.local { None } else { listing(core, described.vendor, &model_name).await };
        let mut resolved =
            Resolved::new(name, &inputs.profile, (model, model_name), described, listed.unwrap_or_default());
        resolved.records_questions = records_questions;
        let Parameters { model, context_tokens, .. } = resolved.parameters(None);
        tracing::info!(profile = resolved.name, model, window = context_tokens, "using");
        Ok(Arc::new(resolved))
    }

    /// Clears the cache, so that every profile is resolved again at its next use.
    pub(super) fn forget_all(&self) {
        self.resolved.lock().clear();
    }

    /// Drops a profile from the cache, because its server may have restarted with another context window.
    pub(crate) fn forget(&self, name: &str) {
        self.resolved.lock().remove(name);
    }

    fn embedded(&self, name: &str) -> Option<&(String, Arc<dyn Model>)> {
        self.embedded.iter().find(|(known, _)| text::same_name(known, name))
    }
}

async fn connect(name: &str, mut endpoint: Endpoint) -> Result<(Arc<dyn Model>, String), ModelError> {
    let unset = |what: &str| {
        ModelError::new(
            ModelFault::Account,
            format!("the profile {name} has no {what}; `silica init` sets a model up"),
        )
    };
    if endpoint.url.is_empty() {
        return Err(unset("Url"));
    }
    if endpoint.model == ANY_MODEL {
        endpoint.model = any_model(&endpoint)
            .await?
            .ok_or_else(|| unset("Model, and its endpoint offers no single one that can call tools"))?;
    }
    let model_name = endpoint.model.clone();
    Ok((Arc::new(Provider::new(endpoint)?), model_name))
}

/// The endpoint's only model, or one of an Ollama's that can call tools.
async fn any_model(endpoint: &Endpoint) -> Result<Option<String>, ModelError> {
    let mut offered = Provider::new(endpoint.clone())?.models().await?;
    Ok(match silica_models::pick_ollama_model(endpoint).await {
        Ok(picked) => picked,
        Err(_) => offered.pop().filter(|_| offered.is_empty()),
    })
}
