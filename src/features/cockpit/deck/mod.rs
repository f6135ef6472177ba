//! The Deck: one overlay that holds every feature's page.

mod home;
mod journal;
mod search;
mod shortcuts;
mod window;

use anyhow::{Result, bail};

use self::journal::Journal;
use self::shortcuts::Shortcuts;
use self::window::Window;
use crate::api::events::ShowPage;
use crate::api::views::SettingsList;
use crate::api::{Completion, Context, Declare, Event, Feature, pages};
use crate::config::validate::{is_same_name, suggest};

#[derive(Default)]
pub struct Deck {
    journal: Journal,
}

/// The Deck's pages about wishcraft itself, which come after those of the other features.
#[derive(Default)]
pub struct Controls;

impl Feature for Controls {
    fn declare(declare: &mut Declare<Self>) {
        declare.page("shortcuts", "Shortcuts", 'y', "Our keys, and changing them", |_, _, cx| {
            Box::new(Shortcuts::new(cx))
        });
        declare.page(
            "settings",
            "Settings",
            'o',
            "Every setting in force, and where it came from",
            |_, query, cx| Box::new(SettingsList::new("", |_| true, query, cx)),
        );
    }
}

impl Feature for Deck {
    fn declare(declare: &mut Declare<Self>) {
        declare.command("wishcraft [page]", "Open the Deck", Self::open).completion(|_, _, cx| {
            cx.registry().pages.iter().map(|page| Completion::new(page.id, page.about)).collect()
        });
        declare.shortcut("menu", Some("alt+p"), "Open the Deck", |deck, cx| deck.open("", cx));
        declare.page(pages::HOME, "Home", 'h', "The live session at a glance", |_, _, _| home::page());
        declare.on(|_, ShowPage { id, argument }, cx| {
            let window = Window::new(id, argument, cx);
            cx.ui.close_overlays();
            cx.ui.open(Box::new(window));
        });
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        if let Event::Pi(event) = event {
            self.journal.follow(event, cx);
        }
    }
}

impl Deck {
    fn open(&mut self, args: &str, cx: &mut Context) -> Result<()> {
        crate::base::panic::on_request("feature");
        let (name, argument) = args.split_once(' ').unwrap_or((args, ""));
        let registry = cx.registry();
        match registry.pages.iter().find(|page| name.is_empty() || is_same_name(page.id, name)) {
            Some(page) => cx.ui.show_page(page.id, argument.trim()),
            None => bail!(
                "The Deck has no page {name:?}; {}",
                suggest(name, registry.pages.iter().map(|page| page.id))
            ),
        }
        Ok(())
    }
}
