//! Calls an action through generated bindings, with its tool as a function of this program.

mod actions {
    include!(concat!(env!("OUT_DIR"), "/actions.rs"));
}

use actions::invite;
use futures::executor::block_on;
use md2_actions_core::{Catalog, Host};
use md2_actions_runner::{RunError, Runner, ToolError, Tools};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Invitee {
    email: String,
    role: String,
    valid_days: u32,
    team: String,
}

async fn make_invitation(invitee: Invitee) -> Result<invite::Output, ToolError> {
    let Invitee { email, role, valid_days, team } = invitee;
    let (name, _) = email.split_once('@').ok_or(ToolError::new("that is no email address"))?;
    Ok(invite::Output {
        text: format!("Hello {name}, you have {valid_days} days to join {team} as a {role}."),
        needs_approval: role != "member",
    })
}

fn project() -> (Catalog, Runner) {
    let catalog = Catalog::from_texts(Host::new(), actions::definitions());
    let tools = Tools::new().function("makeInvitation", "Words an invitation.", make_invitation);
    (catalog, Runner::builder().tools(tools).build())
}

fn main() -> Result<(), RunError> {
    let (catalog, runner) = project();
    block_on(async {
        let role = Some(invite::ArgsRole::TeamLead);
        let args = invite::Args { role, ..invite::Args::new("ada@example.com") };
        let invitation = runner.call(&catalog, args.with_params(invite::Params::new("us"))).await?;
        println!("{} Needs approval: {}", invitation.text, invitation.needs_approval);
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(args: invite::Args) -> Result<invite::Output, RunError> {
        let (catalog, runner) = project();
        block_on(runner.call(&catalog, args.with_params(invite::Params::new("us"))))
    }

    #[test]
    fn what_is_left_out_gets_its_default() {
        let invitation = call(invite::Args::new("ada@example.com")).unwrap();
        assert_eq!(invitation.text, "Hello ada, you have 7 days to join us as a member.");
        assert!(!invitation.needs_approval);
    }

    #[test]
    fn the_tool_gets_wire_names_and_whole_numbers() {
        let (role, valid_days) = (Some(invite::ArgsRole::TeamLead), Some(30));
        let invitation = call(invite::Args { email: "al@example.com".into(), role, valid_days });
        assert_eq!(
            invitation.unwrap().text,
            "Hello al, you have 30 days to join us as a team-lead."
        );
    }

    #[test]
    fn a_refusal_and_a_failure_are_different_errors() {
        let in_the_past = invite::Args { valid_days: Some(-1), ..invite::Args::new("a@b") };
        assert!(matches!(call(in_the_past), Err(RunError::Refused(_))));
        assert!(matches!(call(invite::Args::new("nobody")), Err(RunError::Failed(_))));
    }
}
