//! What `apply` would have made, as far as the pool looks at it. It never changes during a run.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use onehost_core::model::config;
use onehost_core::provision::account::{Account, Bindings, Found, Identity};
use onehost_core::provision::blueprint::{Address, Blueprint, Kind};
use onehost_engine::cloud::Selector;

pub(crate) struct Resources {
    pub blueprint: Arc<Blueprint>,
    found: Vec<(Address, Found)>,
}

pub(crate) fn identity() -> Identity {
    Identity {
        account: "123456789012".into(),
        arn: "arn:aws:iam::123456789012:role/simulated".into(),
    }
}

/// The id of a resource, such as `subnet-hosts-1`.
pub(crate) fn id_of(address: &Address) -> String {
    format!("{}-{}", address.kind, address.name)
}

impl Resources {
    /// Drawing a blueprint takes longer than most runs do, so each is drawn once.
    pub fn of(settings: &str) -> Arc<Self> {
        static DRAWN: LazyLock<Mutex<BTreeMap<String, Arc<Resources>>>> =
            LazyLock::new(Mutex::default);
        let mut drawn = DRAWN.lock().expect("drawing does not panic");
        drawn
            .entry(settings.into())
            .or_insert_with(|| Arc::new(Self::draw(settings)))
            .clone()
    }

    fn draw(settings: &str) -> Self {
        let text = format!("version: 1\nname: demo\nregion: us-east-1\n{settings}\n");
        let blueprint = Blueprint::new(&config::parse(&text).expect("the settings are valid"));
        let account = Account {
            zones: vec!["us-east-1a".into(), "us-east-1b".into()],
            ..Account::empty(identity())
        };
        let mut bindings = Bindings::new(&account, &blueprint.config);
        let mut all = Vec::new();
        for resource in blueprint
            .resources
            .iter()
            .filter(|it| it.address.kind != Kind::Parameter)
        {
            let mut found = Found::new(
                id_of(&resource.address),
                bindings.resolve(resource),
                resource.tags.clone(),
            );
            (found.handles.version, found.handles.hash) = (Some("1".into()), Some("hash".into()));
            bindings.bind(&resource.address, &found);
            all.push((resource.address.clone(), found));
        }
        Self {
            blueprint: Arc::new(blueprint),
            found: all,
        }
    }

    pub fn list(&self, kind: Kind, selector: &Selector) -> Vec<Found> {
        let is_selected = |address: &Address, found: &Found| match selector {
            Selector::Tags(tags) => tags
                .iter()
                .all(|(key, value)| found.tags.get(key) == Some(value)),
            Selector::Name(name) => address.aws_name(&self.blueprint.config) == *name,
            Selector::Vpc(_) | Selector::Owned { .. } => false,
        };
        let selected = self
            .found
            .iter()
            .filter(|(address, found)| address.kind == kind && is_selected(address, found));
        selected.map(|(_, found)| found.clone()).collect()
    }
}
