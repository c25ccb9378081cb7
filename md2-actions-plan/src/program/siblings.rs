use md2_actions_plugin::journal::Name;

/// Names the children of one list by what they are, so that adding one renames no other.
#[derive(Debug, Default)]
pub(crate) struct Siblings(foldhash::HashMap<Name, usize>);

impl Siblings {
    pub(crate) fn name(&mut self, identity: &str) -> Name {
        let name = Name::of(identity);
        let count = self.0.entry(name).or_default();
        *count += 1;
        name.numbered(*count)
    }
}
