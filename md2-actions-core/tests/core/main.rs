//! The tests of `md2-actions-core`, through its public API.

mod cards;
mod conditions;
mod disk;
mod docs;
mod drafts;
mod flows;
mod foreign;
mod json;
mod limits;
mod links;
mod manifest;
mod markdown;
mod menus;
mod positions;
mod shell;
mod support;
mod templates;
mod yaml;
