//! Typed requests for [`Engine::perform`](crate::Engine::perform), and the views that they return.
//!
//! Each request is one action of a built-in tool. A field named `…_id` takes an id or a unique name. Write a
//! request with `..Default::default()` and match a view with `..`, because both may gain fields.

pub use silica_core::tool::{Request, ToolRequest};
pub use silica_features::page::{ListItem, Page, Paged};

/// Creating and managing beings.
pub mod beings {
    pub use silica_events::{BeingStatus, CodeRole};
    pub use silica_tools::silicon_manager::{
        BeingDetails, BeingView, CreateBeing, CreatedBeing, GetBeing, ListBeings, PauseBeing, RemovedScripts,
        ResetBeing, ResumeBeing, RetireBeing, UpdateBeing, UpdateResult,
    };
}

/// Projects, their members and roles, and the templates of workflows.
pub mod projects {
    pub use silica_features::work::project::{
        AddProjectMember, ArchiveProject, AssignRole, BroadcastToProject, BrokenTemplate, CompleteProject,
        CreateProject, DestroyProject, DestroyedProject, GetProject, ListProjects, ListRoles,
        ListWorkflowTemplates, MemberView, Members, Phase, ProjectDetails, ProjectFolder, ProjectSummary,
        ProjectView, RemoveProjectMember, RemoveRole, RestoreProject, RoleView, SentBroadcast, TemplateList,
        TemplateRole, TemplateStage, TemplateView, UpdateProject, UpdatedProject, WorkflowView,
    };
}

/// A being's own tasks, and those of projects.
pub mod tasks {
    pub use silica_features::work::{
        project::{
            AssignProjectTask, CancelProjectTask, CompleteProjectTask, CreateProjectTask, DeleteProjectTask,
            FailProjectTask, GetProjectTask, GetTaskStats, ListProjectTasks, RequestRework, StartProjectTask,
            TaskRef, TaskStats, UnassignProjectTask, UpdateProjectTask,
        },
        task::{
            AnswerTask, CancelTask, CompleteTask, CreateTask, DeleteTask, DeletedTask, DependenciesView,
            Dependency, FailTask, GetDependencies, GetTask, ListTasks, StartTask, Status, TaskDetails,
            TaskFields, TaskNames, TaskView, UpdateTask,
        },
    };
}

/// Timers, which wake a being once or repeatedly.
pub mod timers {
    pub use silica_features::timer::{
        ChangedTimer, CreateTimer, DeleteTimer, ListTimerRuns, ListTimers, LocalTime, Need, PauseTimer,
        ResumeTimer, RunStatus, RunTimer, RunView, ScheduledTimer, StartedRun, TimerStatus, TimerView,
        UpdateTimer,
    };
}

/// Settings and model profiles.
pub mod settings {
    pub use silica_core::settings::Source;
    pub use silica_tools::config::{
        ChangedProfile, ChangedSetting, GetProfile, ListSettings, ProfileView, ReadSetting, SetProfile,
        SettingDetails, SettingView, UnsetSetting, UnsetSettings, WriteSetting,
    };
}
