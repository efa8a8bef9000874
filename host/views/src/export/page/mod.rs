//! One HTML file that needs no other: the application in `web/page`, and the samples that it explores.
//!
//! `tree`, `samples` and `listings` number what the page shows, `payload` packs it as `web/page/data.js`
//! expects, and `document` wraps it in HTML.

mod causes;
mod columns;
mod document;
mod facts;
mod listings;
mod payload;
mod samples;
mod tree;

pub(super) use document::write;
