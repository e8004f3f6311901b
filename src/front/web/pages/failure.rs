//! An error, as a page that says what to do next.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};

use super::{Frame, Notice};
use crate::common::advice::Advice;
use crate::front::web::view::{OVERVIEW, View};

pub(in crate::front::web) struct Failure {
    status: StatusCode,
    error: anyhow::Error,
}

#[derive(Template)]
#[template(path = "front/web/pages/failure.html")]
struct Page {
    frame: Frame,
    notice: Notice,
}

impl Failure {
    pub fn new(status: StatusCode, error: anyhow::Error) -> Self {
        Self { status, error }
    }

    /// Advice that comes of looking something up means that it is not there.
    pub fn not_found(error: anyhow::Error) -> Self {
        match error.is::<Advice>() {
            true => Self::new(StatusCode::NOT_FOUND, error),
            false => error.into(),
        }
    }
}

/// [`Advice`] is about what was asked. Any other error is deja's own trouble.
impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        match error.is::<Advice>() {
            true => Self::new(StatusCode::BAD_REQUEST, error),
            false => Self::new(StatusCode::INTERNAL_SERVER_ERROR, error),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let frame = Frame::plain(self.status.canonical_reason().unwrap_or_default());
        // A browser that another site has sent here withholds its cookie until a link is followed.
        let way = Some(("Go to the overview", View::new(OVERVIEW)));
        let page = Page { frame, notice: Notice { way, ..Notice::of(&self.error) } };
        (self.status, Html(page.render().unwrap_or_default())).into_response()
    }
}
