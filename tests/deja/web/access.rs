//! Who gets an answer.

#[cfg(target_os = "linux")]
use std::fs;

use super::history;
#[cfg(target_os = "linux")]
use crate::support::eventually;
use crate::support::{Home, Reply, Site};

#[test]
fn the_printed_token_is_exchanged_for_a_strict_cookie() {
    let home = history();
    let site = Site::start(&home);
    assert!(site.address.starts_with("http://127.0.0.1:"), "{}", site.address);
    let welcome = Reply::to("GET", &site.address, &[], "");
    assert_eq!((welcome.status, welcome.header("location")), (303, "/"));
    assert!(welcome.header("set-cookie").ends_with("; HttpOnly; SameSite=Strict; Path=/"));

    let among_others = format!("theme=café; {}; deja-1=0", site.cookie);
    let page = site.request("GET", "/", &[("cookie", &among_others)], "");
    page.assert_says("Pool exhaustion");
    assert!(page.header("content-security-policy").starts_with("default-src 'none';"));
    assert!(!page.header("content-security-policy").contains("unsafe"));
    assert_eq!(page.header("cache-control"), "no-store");
}

#[test]
fn nothing_is_served_without_this_run_s_token() {
    let home = history();
    let (site, other) = (Site::start(&home), Site::start(&home));
    let name = site.cookie.split_once('=').unwrap().0;
    let others_token = other.cookie.split_once('=').unwrap().1;
    let paths = [
        "/",
        "/?token=",
        &format!("/?token={others_token}"),
        "/sessions?q=pool",
        "/sessions/claude:pool",
        "/sessions/claude:pool/export?format=json",
        "/forget?empty=true",
        "/manage",
        "/status",
    ];
    for path in paths {
        for cookie in [String::new(), format!("{name}="), format!("{name}={others_token}")] {
            let reply = site.request("GET", path, &[("cookie", &cookie)], "");
            assert_eq!((reply.status, reply.header("set-cookie")), (401, ""), "{path} {cookie}");
            assert!(!reply.body.contains("Pool"));
        }
    }
}

#[test]
fn a_foreign_host_is_refused_even_with_the_cookie() {
    let home = history();
    let site = Site::start(&home);
    let status =
        |host| site.request("GET", "/", &[("cookie", &site.cookie), ("host", host)], "").status;
    assert_eq!(["shop.example", "localhost.shop.example:80"].map(status), [403, 403]);
    assert_eq!(status("localhost:9000"), 200);
}

#[test]
fn a_change_needs_a_post_from_the_page_s_own_origin() {
    let home = history();
    let site = Site::start(&home);
    let (cookie, form) =
        (("cookie", &site.cookie[..]), ("content-type", "application/x-www-form-urlencoded"));
    let paths = ["/sessions/claude:pool/title", "/sessions/claude:pool/tags", "/forget", "/import"];
    for path in paths {
        let status = |headers: &[_]| site.request("POST", path, headers, "title=Changed").status;
        assert_eq!(status(&[("origin", &site.origin[..]), form]), 401, "{path}");
        assert_eq!(status(&[cookie, form]), 403, "{path}");
        for origin in ["null", "http://shop.example", "http://127.0.0.1:1"] {
            assert_eq!(status(&[cookie, form, ("origin", origin)]), 403, "{path} {origin}");
        }
    }
    assert_eq!(site.get("/sessions/claude:pool/title?title=Changed").status, 303);
    assert_eq!(home.session("pool")["title"], "Pool exhaustion");
}

#[test]
#[cfg(target_os = "linux")]
fn the_browser_is_started_with_an_address_that_works_once() {
    let mut home = Home::new();
    home.install_agent(
        "xdg-open",
        r#"printf %s "$1" > "$HOME/next"; mv "$HOME/next" "$HOME/opened""#,
    );
    let site = Site::start_with(&home, &["view", "--port", "0"]);
    eventually("a browser is started", || home.path("opened").exists());
    let address = fs::read_to_string(home.path("opened")).unwrap();
    assert!(address.starts_with(&site.origin) && address != site.address, "{address}");
    assert_eq!([(); 2].map(|()| Reply::to("GET", &address, &[], "").status), [303, 401]);
}

#[test]
fn a_port_that_is_taken_is_named() {
    let home = Home::new();
    let site = Site::start(&home);
    let port = site.origin.rsplit(':').next().unwrap();
    let run = home.run(&["serve", "--port", port, "--no-open"]);
    assert_eq!((run.code, &run.stdout[..]), (Some(1), ""));
    run.assert_says(&format!("port {port} is in use"));
}

#[test]
fn signing_in_keeps_the_address_but_never_leads_to_another_site() {
    let home = history();
    let site = Site::start(&home);
    let token = site.cookie.split_once('=').unwrap().1;
    for (asked, led_to) in
        [("/sessions?q=pool&", "/sessions?q=pool"), ("//other.invalid/?", "/other.invalid/")]
    {
        let reply = site.request("GET", &format!("{asked}token={token}"), &[], "");
        assert_eq!(reply.header("location"), led_to);
    }
}
