//! Frameworks and tools that drop or reset a database. Clients that take queries are in `queries`.

use super::Table;
use crate::features::safety::guard::programs::READERS;
use crate::features::safety::guard::programs::pattern::Arguments;
use crate::features::safety::guard::rules::Id::{self, DropData, EmptyData, ResetDatabase};
use crate::features::safety::guard::word::is_among;

#[rustfmt::skip]
pub const TABLE: Table = &[
    ("dropdb pg_dropcluster", &[(DropData, "*")]),
    ("pg_restore", &[(ResetDatabase, "-c|--clean -d|--dbname")]),
    ("mysqladmin mariadb-admin", &[(DropData, ".. drop")]),
    ("mongorestore mongoimport", &[(ResetDatabase, "--drop")]),
    ("redis-cli valkey-cli keydb-cli", &[(EmptyData, "flushall|flushdb")]),
    ("etcdctl", &[(EmptyData, "del --prefix|--from-key")]),
    ("influx", &[(DropData, "bucket delete"), (DropData, "delete")]),
    ("kafka-topics kafka-topics.sh", &[(DropData, "--delete")]),
    ("rabbitmqctl", &[(EmptyData, "reset|force_reset|purge_queue")]),
    ("celery", &[(EmptyData, "purge"), (EmptyData, "amqp queue.purge|queue.delete")]),
    ("rq", &[(EmptyData, "empty")]),
    ("sqlite-utils", &[(DropData, "drop-table")]),

    ("rails rake hanami", &[
        (DropData, ".. db:drop|db:drop:* !-T|-D|-n"),
        (EmptyData, ".. db:purge*|db:truncate_all|db:seed:replant !-T|-D|-n"),
        (ResetDatabase, ".. db:reset*|db:migrate:reset|db:schema:load*|db:structure:load|db:setup !-T|-D|-n"),
        (ResetDatabase, "db:migrate .. VERSION=0"),
        (DropData, "db drop"),
    ]),
    ("manage.py django-admin django", &[
        (EmptyData, "flush"),
        (ResetDatabase, "reset_db|reset_schema"),
        (ResetDatabase, "migrate * zero !--plan|--fake"),
    ]),
    ("alembic", &[(ResetDatabase, "downgrade base !--sql")]),
    ("flask", &[(ResetDatabase, "db downgrade base !--sql"), (DropData, "db drop|drop-all|drop_all")]),
    ("artisan ace", &[
        (DropData, "db:wipe"),
        (EmptyData, "db:truncate"),
        (ResetDatabase, "migrate:fresh|migrate:refresh|migrate:reset"),
        (ResetDatabase, "migration:fresh|migration:refresh|migration:reset"),
    ]),
    ("console doctrine", &[
        (DropData, "doctrine:database:drop|d:d:d|*:schema:drop|d:s:d|orm:schema-tool:drop !--dump-sql"),
        (ResetDatabase, "doctrine:fixtures:load|d:f:l !--append"),
    ]),
    ("wp", &[(DropData, "db drop"), (ResetDatabase, "db reset|clean"), (EmptyData, "site empty")]),
    ("drush", &[(DropData, "sql-drop|sql:drop"), (ResetDatabase, "site-install|site:install|si")]),
    ("prisma", &[(ResetDatabase, "migrate reset"), (ResetDatabase, "db push --force-reset"), (DropData, "db push --accept-data-loss")]),
    ("drizzle-kit", &[(DropData, "push|push:* --force"), (DropData, "drop")]),
    ("sequelize sequelize-cli", &[(DropData, "db:drop"), (ResetDatabase, "db:migrate:undo:all|db:seed:undo:all")]),
    ("knex", &[(ResetDatabase, "migrate:rollback --all")]),
    ("typeorm typeorm-ts-node-commonjs typeorm-ts-node-esm", &[(DropData, "schema:drop")]),
    ("mikro-orm", &[(DropData, "schema:drop -r|--run"), (ResetDatabase, "schema:fresh|migration:fresh")]),
    ("supabase", &[(ResetDatabase, "db reset"), (DropData, "stop --no-backup")]),
    ("mix", &[(DropData, "ecto.drop"), (DropData, "do .. ecto.drop*"), (ResetDatabase, "ecto.reset|ash.reset"), (ResetDatabase, "ecto.rollback --all")]),
    ("dotnet", &[(DropData, "ef database drop"), (ResetDatabase, "ef database update 0")]),
    ("dotnet-ef", &[(DropData, "database drop"), (ResetDatabase, "database update 0")]),
    ("sqlx diesel", &[(DropData, "database|db drop"), (ResetDatabase, "database|db reset"), (ResetDatabase, "migration revert|redo -a|--all")]),
    ("sea-orm-cli", &[(ResetDatabase, "migrate fresh|refresh|reset")]),
    ("flyway", &[(DropData, ".. clean")]),
    ("liquibase", &[(DropData, "drop-all|dropAll")]),
    ("mvn mvnw gradle gradlew", &[(DropData, ".. flyway:clean|*flywayClean|liquibase:dropAll|dropAll")]),
    ("migrate", &[(DropData, "drop"), (ResetDatabase, "down -all|--yes")]),
    ("goose", &[(ResetDatabase, ".. reset"), (ResetDatabase, ".. down-to 0")]),
    ("dbmate", &[(DropData, "drop")]),
    ("atlas", &[(DropData, "schema clean")]),
    ("turso", &[(DropData, "db|group destroy")]),
    ("pscale neon neonctl", &[(DropData, "database|databases|branch|branches|projects delete")]),
    ("bq", &[(DropData, "rm")]),
    ("firebase", &[(DropData, "firestore:delete|firestore:databases:delete|database:remove")]),
    ("heroku", &[(ResetDatabase, "pg:reset|pg:backups:restore")]),
    // What a project's script does is not looked up, but these names say it.
    ("db-reset reset-db reset:db prisma:reset", &[(ResetDatabase, "")]),
    ("make just task composer", &[
        (DropData, ".. db:drop|db-drop|drop-db|db:wipe !-n"),
        (ResetDatabase, ".. db:reset|db-reset|reset-db|db:fresh|migrate-fresh !-n"),
    ]),
];

/// Programs to which such words are only text or names.
const TEXT_TOOLS: &str = "egrep fgrep ag ack man ls mkdir touch rm cp mv diff wc less jq yq test type";

/// The rule for a script, or a task of a program that is not in the tables, whose name says what it does:
/// `db:reset`, `migrate fresh`.
pub fn plain_task(name: &str, args: &[String]) -> Option<Id> {
    let task = || match args {
        [first, ..] if first.contains(':') => first.split_once(':'),
        [subject, verb, ..] => Some((subject.as_str(), verb.as_str())),
        _ => None,
    };
    let (subject, verb) = name.split_once(':').or_else(task)?;
    let id = match (subject, verb.rsplit(':').next()?) {
        ("db" | "database" | "schema", "drop" | "wipe" | "nuke" | "destroy") => DropData,
        ("db" | "database", "truncate" | "purge" | "flush" | "clear") => EmptyData,
        ("db" | "database", "rollback")
        | (
            "db" | "database" | "schema" | "migrate" | "migration" | "migrations",
            "reset" | "fresh" | "refresh",
        ) => ResetDatabase,
        _ => return None,
    };
    let is_text = is_among(name, READERS) || is_among(name, TEXT_TOOLS);
    (!is_text && !Arguments::new(args).is_rehearsal()).then_some(id)
}
