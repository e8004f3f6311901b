//! What each fixture reads as. `INSTA_UPDATE=always` writes the snapshots anew.

use crate::support::{Home, fixtures};

#[test]
fn every_fixture_reads_as_its_snapshot() {
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        for fixture in fixtures() {
            let home = Home::with(&fixture);
            let read = home.snapshot().replace(home.environment.home.to_str().unwrap(), "~");
            assert!(read.contains("\n## "), "{fixture} has no session");
            insta::assert_snapshot!(fixture.replace('/', "."), read);
        }
    });
}
