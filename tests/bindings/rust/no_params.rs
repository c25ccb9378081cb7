//! A call that lacks its required params must not build.

use bindings::file::action_3d_tools_scale::Args;

fn main() {
    let catalog = md2_actions_core::Catalog::from_values(md2_actions_core::Host::new(), []);
    let runner = md2_actions_runner::Runner::builder().build();
    let call = std::pin::pin!(runner.call(&catalog, Args::default()));
    let _ = call.poll(&mut std::task::Context::from_waker(std::task::Waker::noop()));
}
