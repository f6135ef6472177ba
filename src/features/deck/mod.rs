//! The Deck: one overlay that holds every feature's page.

mod home;
mod shell;

use anyhow::{Result, bail};

use self::shell::Shell;
use crate::api::{Completion, Context, Declare, Event, Feature};
use crate::config::vet::{is_same_name, suggest};

#[derive(Default)]
pub struct Deck;

impl Feature for Deck {
    fn declare(declare: &mut Declare<Self>) {
        declare.command("wishcraft [page]", "Open the Deck", Self::open).completion(|_, _, cx| {
            cx.registry().pages.iter().map(|page| Completion::new(page.id, page.about)).collect()
        });
        declare.shortcut("menu", Some("alt+p"), "Open the Deck", |deck, cx| deck.open("", cx));
        declare.page("home", "Home", 'h', "The live session at a glance", |_, _, _| home::page());
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        if let Event::ShowPage { id, argument } = event {
            let shell = Shell::new(id, argument, cx);
            cx.close_overlays();
            cx.open(Box::new(shell));
        }
    }
}

impl Deck {
    fn open(&mut self, args: &str, cx: &mut Context) -> Result<()> {
        crate::base::panic::on_request("feature");
        let (name, argument) = args.split_once(' ').unwrap_or((args, ""));
        let registry = cx.registry();
        match registry.pages.iter().find(|page| name.is_empty() || is_same_name(page.id, name)) {
            Some(page) => cx.show_page(page.id, argument.trim()),
            None => bail!(
                "The Deck has no page {name:?}; {}",
                suggest(name, registry.pages.iter().map(|page| page.id))
            ),
        }
        Ok(())
    }
}
