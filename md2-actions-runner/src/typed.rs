//! Runs whose output is wanted as a Rust value.

use md2_actions_core::{Catalog, Code, Context, Refusal};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::plan::selection;
use crate::prepare::Checks;
use crate::{Control, Report, Request, Runner, Status};

/// The args of an action, with its id and the type of its output. Generated bindings implement this.
pub trait TypedAction: Serialize {
    /// The id of the action.
    const ID: &'static str;

    /// What a completed run gives.
    type Output: DeserializeOwned;

    /// A request with these args, to which a context, params or overrides can be added.
    ///
    /// # Errors
    /// If the args do not serialize to an object.
    fn request(&self) -> Result<Request, Refusal> {
        let invalid = |why: String| {
            Refusal::new(Code::InvalidArgument, format!("the args of `{}` {why}", Self::ID))
        };
        match serde_json::to_value(self)
            .map_err(|error| invalid(format!("do not serialize: {error}")))?
        {
            Value::Object(args) => Ok(Request { args, ..Request::new(Self::ID) }),
            Value::Null => Ok(Request::new(Self::ID)),
            _ => Err(invalid("are not an object".into())),
        }
    }
}

/// Why a run gave no output.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// Nothing ran.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The run did not complete.
    #[error("{}", .0.error.clone().unwrap_or_else(|| format!("the run was {}", .0.status)))]
    Failed(Box<Report>),
    /// The run completed, and its output is not what the caller expects.
    #[error("unexpected output: {0}")]
    Output(String),
}

impl Report {
    /// The output of a completed run.
    ///
    /// # Errors
    /// If the run did not complete, or its output is no `T`.
    pub fn into_output<T: DeserializeOwned>(self) -> Result<T, RunError> {
        if self.status != Status::Completed {
            return Err(RunError::Failed(Box::new(self)));
        }
        serde_json::from_value(self.output).map_err(|error| RunError::Output(error.to_string()))
    }
}

impl Runner {
    /// Runs a typed action on the project.
    ///
    /// # Errors
    /// If the run is refused, or does not complete.
    pub async fn call<A: TypedAction>(
        &self,
        catalog: &Catalog,
        args: A,
    ) -> Result<A::Output, RunError> {
        self.call_in(catalog, Context::project(), args).await
    }

    /// Runs a typed action in a context.
    ///
    /// # Errors
    /// If the run is refused, or does not complete.
    pub async fn call_in<A: TypedAction>(
        &self,
        catalog: &Catalog,
        context: Context,
        args: A,
    ) -> Result<A::Output, RunError> {
        let request = args.request()?.context(context);
        self.run(catalog, request).await?.into_output()
    }

    /// Runs the `generate` helper of the request's action, and returns the request with the param filled in.
    ///
    /// # Errors
    /// If there is no helper, it does not complete, or it does not give one text for each file.
    pub async fn generate(&self, catalog: &Catalog, request: Request) -> Result<Request, RunError> {
        let action = catalog.find(&request.action)?;
        let missing = || Refusal::new(Code::NotFound, format!("`{}` has no `generate`", action.id));
        let generate = action.generate.as_ref().ok_or_else(missing)?;
        let mut helper = Request::new(&generate.action).context(request.context.clone());
        for param in action.params.iter().filter(|param| generate.forwards.contains(&param.id)) {
            let given = request.params.get(&param.id).cloned();
            let value = given.or_else(|| param.default.clone().map(Into::into));
            helper.params.extend(value.map(|value| (param.id.clone(), value)));
        }
        let prepared = self.prepare(catalog, helper.clone(), Checks::HELPER).await?;
        let files = selection(&prepared.site.context, &prepared.plan.folders).len();
        let field = &generate.populates;
        let run = self.launch(catalog, helper, Checks::HELPER, Control::default()).await?;
        let texts = match run.await.into_output()? {
            Value::Array(results) => results.iter().map(|result| result[field].clone()).collect(),
            result => result[field].clone(),
        };
        match serde_json::from_value::<Vec<String>>(texts) {
            Ok(texts) if texts.len() == files => Ok(request.param(field, texts)),
            _ => Err(RunError::Output(format!(
                "`{field}` must hold one text for each of the {files} selected files"
            ))),
        }
    }
}
