//! The parts that an engine is assembled from, looked up by their type.

use std::{
    any::{Any, TypeId},
    sync::Arc,
};

use rustc_hash::FxHashMap;

use crate::{Error, Result};

/// Tools, hooks and shared state. Features fill it before the engine starts, and it never changes afterwards.
#[derive(Default)]
pub struct Registry(FxHashMap<TypeId, Box<dyn Any + Send + Sync>>);

impl Registry {
    /// Adds a part under the type `T`. Name the trait for a hook, as in `add::<dyn TurnHooks>(…)`.
    pub fn add<T: ?Sized + Send + Sync + 'static>(&mut self, part: Arc<T>) {
        self.all_mut().push(part);
    }

    /// The parts that were added under `T`, in the order that they were added.
    pub fn all<T: ?Sized + 'static>(&self) -> &[Arc<T>] {
        let parts = self.0.get(&TypeId::of::<T>()).and_then(|parts| parts.downcast_ref::<Vec<Arc<T>>>());
        parts.map_or(&[], Vec::as_slice)
    }

    /// The one part of type `T`, such as the state that a feature shares between its tool and its hooks.
    pub fn get<T: ?Sized + 'static>(&self) -> Result<&T> {
        let part = self.all::<T>().first().map(|part| &**part);
        part.ok_or_else(|| Error::failed(format!("this engine has no {}", std::any::type_name::<T>())))
    }

    pub(crate) fn all_mut<T: ?Sized + Send + Sync + 'static>(&mut self) -> &mut Vec<Arc<T>> {
        let parts = self.0.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(Vec::<Arc<T>>::new()));
        parts.downcast_mut().expect("each list is stored under the type of its parts")
    }
}
