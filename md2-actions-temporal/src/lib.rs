//! Runs actions on many machines, through [Temporal](https://temporal.io).
//!
//! ```no_run
//! use md2_actions::{Project, Request, Tools};
//! use md2_actions_temporal::{Client, Worker};
//!
//! # async fn example() -> Result<(), md2_actions::Refusal> {
//! let client = Client::connect(None, "md2-actions").await?;
//!
//! // On each machine that does work, with any tools and executors of your own:
//! let project = Project::builder(".").tools(Tools::new());
//! Worker::new(&client, project)?.run(std::future::pending()).await?;
//!
//! // Anywhere else:
//! let run_id = client.start(&Project::open(".")?, Request::new("nightly")).await?;
//! println!("{}", client.wait(&run_id).await?.status);
//! # Ok(())
//! # }
//! ```
//!
//! A run is one workflow. Each *leg* of it, from its start or an answer to its end or its next wait,
//! is an activity on the stock runner, whose journal is kept in Temporal.
//!
//! # How it works
//!
//!
//! A run is one workflow, `md2-actions.run`, whose id is the run's. Each *leg*, from the start or
//! an answer to the end or the next wait, is one activity, in which the ordinary runner makes every
//! decision. The runner's journal is kept in Temporal, so the next try at a leg is an ordinary
//! resume.
//!
//! Steps are not activities: that would put every output into the workflow's own history, and after
//! an upgrade a waiting run would be replayed on changed runner code. Two more kinds of workflow
//! only hold data. They never execute, and are terminated when the run is done with them:
//!
//! - `md2-actions.journal` holds about 4 MB of a journal, as signals.
//! - `md2-actions.card`, while open, is a run's lock on a card.

mod cards;
mod client;
mod definitions;
mod journal;
mod leg;
mod messages;
mod server;
mod worker;
mod workflow;

pub use client::Client;
pub use worker::Worker;
