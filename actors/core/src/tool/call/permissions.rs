//! How a call asks the gate, and which decisions have allowed it.

use std::net::IpAddr;

use silica_events::{
    ApprovalReason, DecisionInputs, MessageReceived, Owner, Permission, PermissionType, ProjectId, Requester,
    Seq, Verdict, Way,
};
use url::Url;

use super::Call;
use crate::{
    Error, Result,
    gate::{
        self, PermissionRequest,
        exposure::{self, Outflow},
    },
    outbound::Sending,
    tool::permit,
};

impl Call {
    /// Asks the gate for a permission, and the user if need be. Fails with `denied` if it is refused.
    pub async fn permit(&self, request: impl Into<PermissionRequest>) -> Result<()> {
        permit::check(self, request.into(), None).await
    }

    /// Like [`Call::permit`], for a URL whose host has resolved to `address`.
    pub async fn permit_address(&self, request: PermissionRequest, address: Option<IpAddr>) -> Result<()> {
        permit::check(self, request, address).await
    }

    /// Asks the gate for a change to policy or settings, named like `config.write`. The user is asked unless
    /// the call is their own.
    pub async fn permit_admin(&self, resource: &str) -> Result<()> {
        self.permit(Permission {
            permission_type: PermissionType::Admin,
            resource: resource.to_owned(),
            access: None,
        })
        .await
    }

    /// Whether the call belongs to a turn that outside text has reached.
    pub async fn is_exposed(&self) -> Result<bool> {
        Ok(self.turn().is_some() && exposure::is_exposed(self.core(), self.id()).await?)
    }

    /// Asks for a new soul or class like [`Call::permit_admin`] if the turn is exposed to outside text, or if `always`
    /// is set.
    pub async fn permit_instructions(&self, resource: &str, always: bool) -> Result<()> {
        if !always && !self.is_exposed().await? {
            return Ok(());
        }
        let request = Permission {
            permission_type: PermissionType::Admin,
            resource: resource.to_owned(),
            access: None,
        };
        self.permit(PermissionRequest { outflow: Outflow::Instructions, ..request.into() }).await
    }

    /// Asks the gate for the `function` permission of a tool that is not built in, or whose calls need
    /// approval.
    pub(in crate::tool) async fn permit_function(
        &self,
        resource: String,
        demand: Option<ApprovalReason>,
        outflow: Outflow,
    ) -> Result<()> {
        let request = Permission { permission_type: PermissionType::Function, resource, access: None };
        let request = self.0.function.get_or_init(|| request).clone();
        self.permit(PermissionRequest { demand, outflow, ..request.into() }).await
    }

    /// Asks the gate for the same `function` permission again, and asks the user even if a rule or a
    /// remembered answer allows it. The question shows `why`, and the answer holds only for that text.
    pub async fn require_approval(&self, why: String) -> Result<()> {
        let request = self.0.function.get().cloned();
        let request = request.ok_or_else(|| Error::failed("the call did not pass the gate as a function"))?;
        self.permit(PermissionRequest {
            detail: Some(why),
            demand: Some(ApprovalReason::EveryCall),
            ..request.into()
        })
        .await
    }

    /// Returns the gate's verdict without recording it or asking the user. Use it only to exclude things,
    /// such as files below a folder that the call may read. Only [`Call::permit`] grants access.
    pub async fn foresee(&self, request: impl Into<PermissionRequest>) -> Result<Verdict> {
        Ok(gate::decide(&self.inputs(request).await?).verdict)
    }

    /// Like [`Call::foresee`], for a command that would start in `dir`.
    pub async fn foresee_in(&self, request: Permission, dir: &str) -> Result<Verdict> {
        self.foresee(PermissionRequest { dir: Some(dir.to_owned()), ..request.into() }).await
    }

    pub(crate) async fn inputs(&self, request: impl Into<PermissionRequest>) -> Result<DecisionInputs> {
        let requester = match (self.by_user(), self.being().curator) {
            (true, _) => Requester::User,
            (false, true) => Requester::Curator,
            (false, false) => Requester::Being,
        };
        let (core, being, mut needed) = (self.core(), self.being(), request.into());
        let outflow = std::mem::take(&mut needed.outflow);
        needed.is_personal =
            needed.request.permission_type == PermissionType::Filesystem && self.person()?.is_some();
        let opened = gate::opened_for(core, self.surroundings(), &needed.request)?;
        let inputs = gate::gather(core, being, requester, opened.as_deref(), needed).await?;
        let may_leave =
            outflow != Outflow::Usual || inputs.request.permission_type == PermissionType::Network;
        match self.turn().filter(|_| may_leave) {
            // The future is boxed, so that it doesn't enlarge that of every call.
            Some(turn) => Box::pin(exposure::add(core, (being.id, turn, self.id()), inputs, &outflow)).await,
            None => Ok(inputs),
        }
    }

    /// Describes something that this call sends, with the decisions that let the call run and reach the
    /// destination's site.
    pub fn sending(&self, way: Way, destination: &str) -> Sending {
        let sending = Sending::new(way, destination).by(self.being().id).caused_by(self.id());
        let to_site = Url::parse(destination).map(|url| self.decisions_for_site(&url)).unwrap_or_default();
        let decisions = self.own_decisions().into_iter().chain(to_site);
        decisions.fold(sending.in_project(self.paying_project()), Sending::allowed_by)
    }

    /// The project that the call works for, or else names. As for costs, one that a conversation has merely selected
    /// doesn't count.
    fn paying_project(&self) -> Option<ProjectId> {
        let message = self.turn().and_then(|turn| self.core().log.record(turn).ok());
        let message = message.as_ref().and_then(|record| record.get::<MessageReceived>());
        let named = if let Owner::Project(project) = self.owner() { Some(project) } else { None };
        message.map_or(self.surroundings().project, |message| message.surroundings.project).or(named)
    }

    /// The decisions of this call that allowed a request to a URL's site.
    pub fn decisions_for_site(&self, url: &Url) -> Vec<Seq> {
        self.decisions(|request| {
            request.permission_type == PermissionType::Network
                && Url::parse(&request.resource).is_ok_and(|allowed| allowed.origin() == url.origin())
        })
    }

    /// The decisions of this call that allowed a request for which `matches` holds.
    pub fn decisions(&self, matches: impl Fn(&Permission) -> bool) -> Vec<Seq> {
        self.0.allowed.lock().iter().filter(|(_, request)| matches(request)).map(|(seq, _)| *seq).collect()
    }

    /// The decisions on the call as a whole and on those around it, as opposed to those on a path or a URL.
    pub(super) fn own_decisions(&self) -> Vec<Seq> {
        let own = self.decisions(|request| {
            !matches!(request.permission_type, PermissionType::Filesystem | PermissionType::Network)
        });
        [self.0.context.outer_decisions.clone(), own].concat()
    }

    pub(in crate::tool) fn note_allowed(&self, decision: Seq, request: Permission) {
        self.0.allowed.lock().push((decision, request));
    }
}
