//! Under WSL, deja points to the history on the Windows side.

use crate::support::{Claude, Hermes, Home, sorted};

#[test]
fn doctor_names_the_windows_sides_stores_and_its_remedy_works() {
    let mut home = Home::new();
    Claude::new(&home, "s1").cwd(r"C:\shop").user("walrus");
    Hermes::new(&home).session("s2").say("s2", "user", "walrus");
    home.rename(".claude", "c/Users/Dana Lee/.claude");
    home.rename(".hermes", "c/Users/Dana Lee/AppData/Local/hermes");
    home.write("c/Users/Dana Lee/.codex/config.toml", "");
    home.set("PATH", home.path("c/Users/Dana Lee/AppData/Local/Microsoft/WindowsApps"));
    assert!(!home.ok(&["doctor"]).stdout.contains("Windows side"));

    home.set("WSL_DISTRO_NAME", "Ubuntu");
    let doctor = home.ok(&["doctor"]);
    doctor.assert_says("~/c/Users/Dana Lee, has history that deja does not read: Hermes");
    assert!(!doctor.stdout.contains("Codex"), "{doctor}");
    home.ok(&["sources"]).assert_says("the Windows side");

    let setting = doctor.stdout.split('`').find(|part| part.starts_with("roots = ")).unwrap();
    home.write(".config/deja/deja.toml", setting);
    assert_eq!(sorted(home.search(&["walrus"])), ["s1", "s2"]);
    assert!(!home.ok(&["doctor"]).stdout.contains("Windows side"));
}
