//! Search by meaning, which is off until `deja embed` turns it on.
//!
//! A session is cut into [`passages`], the [`model`] makes a vector of each, and the [`store`] keeps them.
//! Making vectors is slow, so [`embed`] is a step of its own that no answer waits for. Erasing them is
//! quick, and is part of every change to the archive ([`Vectors`]).

mod download;
mod embed;
mod model;
mod passages;
mod searcher;
mod setting;
mod shard;
mod store;
mod tokenizer;
mod vector;

pub use download::download;
pub use embed::{Effort, embed};
pub use searcher::{Nearest, Searcher};
pub use setting::{ModelOrigin, Setting};
pub use store::{Coverage, Vectors};
