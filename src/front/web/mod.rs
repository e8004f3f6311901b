//! The sessions page: a server on the loopback address that renders [`History`] as HTML.

mod guard;
mod orders;
mod pages;
mod refresher;
mod status;
mod view;

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{MethodRouter, get, post};
use guard::Guard;
use pages::{Failure, cost, forget, journal, list, manage, notes, overview, session};
use refresher::Refresher;

use crate::common::advice::Advice;
use crate::common::crash;
use crate::config::Config;
use crate::history::{Caches, History};
use crate::refresh::Silent;
use crate::render::html;

/// "deja" on a telephone's keys.
const USUAL_PORT: u16 = 3352;

const PAGE_STYLE: &str = concat!(
    include_str!("assets/page.css"),
    include_str!("assets/reports.css"),
    include_str!("assets/session.css")
);

pub struct Server {
    listener: TcpListener,
    port: u16,
    guard: Guard,
}

impl Server {
    /// Without a port, it takes the usual one or else any.
    pub fn bind(port: Option<u16>) -> Result<Self> {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = match port {
            None => bind(USUAL_PORT).or_else(|_| bind(0))?,
            Some(port) => bind(port).map_err(|error| {
                let problem = match error.kind() {
                    ErrorKind::AddrInUse => format!("port {port} is in use"),
                    _ => format!("cannot listen on port {port}: {error}"),
                };
                Advice::new(problem).hint("leave out --port, and deja takes a free one")
            })?,
        };
        let port = listener.local_addr()?.port();
        Ok(Self { listener, port, guard: Guard::new(port)? })
    }

    pub fn address(&self) -> String {
        self.address_with(&self.guard.token)
    }

    /// For a browser's command line, which other users can read.
    pub fn single_use_address(&self) -> String {
        self.address_with(&self.guard.single_use_token)
    }

    fn address_with(&self, token: &str) -> String {
        format!("http://{}:{}/?token={token}", Ipv4Addr::LOCALHOST, self.port)
    }

    /// Runs until the process is killed, which is safe at any moment.
    pub fn run(self) -> Result<()> {
        let routes = routes(Arc::new(self.guard), Refresher::start());
        self.listener.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            Ok(axum::serve(tokio::net::TcpListener::from_std(self.listener)?, routes).await?)
        })
    }
}

fn routes(guard: Arc<Guard>, refresher: Refresher) -> Router {
    Router::new()
        .route("/", get(overview::show))
        .route("/sessions", get(list::show))
        .nest("/sessions/{id}", session::routes())
        .route("/log", get(journal::show))
        .route("/cost", get(cost::show))
        .route("/notes", get(notes::show).post(notes::save))
        .route("/manage", get(manage::show))
        .route("/forget", get(forget::confirm).post(forget::forget))
        .route("/import", post(manage::import))
        .route("/status", get(status::show))
        .fallback(async || Failure::not_found(Advice::new("there is no such page").into()))
        .with_state(refresher)
        .layer(from_fn_with_state(guard, guard::admit))
        // These hold nothing private, and the page that turns a browser away needs them too.
        .route("/assets/style.css", asset("text/css", html::STYLE))
        .route("/assets/page.css", asset("text/css", PAGE_STYLE))
        .route("/assets/page.js", asset("text/javascript", include_str!("assets/page.js")))
        .route("/assets/dom.js", asset("text/javascript", include_str!("assets/dom.js")))
        .route("/assets/forms.js", asset("text/javascript", include_str!("assets/forms.js")))
        .route("/assets/keys.js", asset("text/javascript", include_str!("assets/keys.js")))
        .route("/assets/live.js", asset("text/javascript", include_str!("assets/live.js")))
        .route("/assets/redraw.js", asset("text/javascript", include_str!("assets/redraw.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .layer(from_fn(guard::confine))
}

fn asset(kind: &'static str, text: &'static str) -> MethodRouter {
    get(async move || ([(CONTENT_TYPE, format!("{kind}; charset=utf-8"))], text))
}

/// Does a request's work off the server's thread. The settings are read anew each time, since an
/// exclusion must hold at once.
async fn with_history<T: Send + 'static>(
    work: impl FnOnce(&History) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let task = tokio::task::spawn_blocking(|| {
        let history = open_history()?;
        history.enforce_policy(&Silent)?;
        work(&history)
    });
    task.await.map_err(|_| crashed())?
}

fn open_history() -> Result<History> {
    static CACHES: LazyLock<Arc<Caches>> = LazyLock::new(Arc::default);
    Ok(History::open(Config::load()?)?.with_caches(Arc::clone(&CACHES)))
}

fn crashed() -> anyhow::Error {
    anyhow::anyhow!("{}; {}", crash::last(), crash::HOW_TO_REPORT)
}
