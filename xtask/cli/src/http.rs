//! What the API's client and the webhook's have in common. Both send a secret with each request.

use std::error::Error;

use reqwest::{Client, ClientBuilder, Url, redirect};

/// The settings for requests to `url`. They follow no redirect.
pub(crate) fn client_for(url: &Url) -> ClientBuilder {
    let builder = Client::builder()
        .user_agent(concat!("onehost/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none());
    match url.scheme() {
        // A proxy would see the token, or the whole URL. And a machine may have no certificates to load.
        "http" => builder.no_proxy().tls_certs_only([]),
        _ => builder,
    }
}

/// The text of the innermost cause.
pub(crate) fn root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn Error), |it| (*it).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
