//! Runs whose output is wanted as a Rust value.

pub use md2_actions_core::Context;
use md2_actions_core::{Catalog, Code, Refusal};
use md2_actions_plan::selection;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use crate::RunError;

use crate::prepare::{self, Checks};
use crate::{Control, ExpectedSignature, Request, Runner};

/// The args of an action, with its id and the type of its output. Generated bindings implement this.
pub trait TypedAction: Serialize {
    /// The id of the action.
    const ID: &'static str;

    /// The type of a completed run's output.
    type Output: DeserializeOwned;

    /// The arg and output types that the code was generated for. A run is refused if the action's
    /// types have changed since.
    const SIGNATURE: Option<&'static str> = None;

    /// Whether the action has required params that this type lacks. If so, using it with
    /// [`Runner::call`] is a compile error.
    const LACKS_PARAMS: bool = false;

    /// A request with these args, to which a context, params or overrides can be added.
    ///
    /// # Errors
    /// If the args do not serialize to an object.
    fn request(&self) -> Result<Request, Refusal> {
        let mut request = Request::new(Self::ID);
        request.args = object_of(self, "args", Self::ID)?;
        request.signature = ExpectedSignature(Self::SIGNATURE.map(String::from));
        Ok(request)
    }

    /// The output of a run of [`request`](Self::request), such as one whose events were read.
    ///
    /// # Errors
    /// If the run has not completed.
    fn output_of(report: crate::Report) -> Result<Self::Output, RunError> {
        report.into_output()
    }
}

/// The args of an action with its params. Generated code makes one with `Args::with_params`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct WithParams<A, P> {
    /// The args.
    pub args: A,
    /// The params.
    pub params: P,
}

impl<A: TypedAction, P: Serialize> TypedAction for WithParams<A, P> {
    const ID: &'static str = A::ID;
    const SIGNATURE: Option<&'static str> = A::SIGNATURE;
    type Output = A::Output;

    fn request(&self) -> Result<Request, Refusal> {
        let params = serde_json::from_value(object_of(&self.params, "params", A::ID)?.into());
        let invalid =
            |_| Refusal::new(Code::InvalidParam, format!("the params of `{}` are not text", A::ID));
        let mut request = self.args.request()?;
        request.params = params.map_err(invalid)?;
        Ok(request)
    }
}

fn object_of(
    fields: &(impl Serialize + ?Sized),
    noun: &str,
    id: &str,
) -> Result<Map<String, Value>, Refusal> {
    let invalid =
        |why: String| Refusal::new(Code::InvalidArgument, format!("the {noun} of `{id}` {why}"));
    match serde_json::to_value(fields)
        .map_err(|error| invalid(format!("do not serialize: {error}")))?
    {
        Value::Object(fields) => Ok(fields),
        Value::Null => Ok(Map::new()),
        _ => Err(invalid("are not an object".into())),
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
        const { assert!(!A::LACKS_PARAMS, "this action has required params: use `with_params`") }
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
        let prepared = prepare::prepare(&self.0, catalog, helper.clone(), Checks::HELPER).await?;
        let files = selection(&prepared.location.context, &prepared.plan.folders).len();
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
