# Follows docs/guides/drizzle.md in a small Node.js application.
use strict;
use warnings;

use Rowlog::Project;
use Test::More;

my $project = Rowlog::Project->new('docs/guides/drizzle.md', 'shop');
symlink $ENV{ROWLOG_NODE_MODULES}, $project->path('node_modules') or die "cannot link the packages: $!";
$project->set_environment(DATABASE_URL => 'postgres:///shop', npm_config_offline => 'true', npm_config_update_notifier => 'false');
$project->add_files(<<'FILES');
==> package.json
{}
==> src/db.ts
import { drizzle } from "drizzle-orm/node-postgres";
export const db = drizzle(process.env.DATABASE_URL!);
==> src/schema.ts
import { pgTable, serial, text } from "drizzle-orm/pg-core";
export const users = pgTable("users", { id: serial().primaryKey(), password: text() });
export const sessions = pgTable("sessions", { key: text().primaryKey() });
FILES
$project->follow('Install the extension', 'Keep drizzle-kit off the log');
$project->sh('npx drizzle-kit generate');
$project->follow('Turn logging on', "Pass the request's user", "Show a row's activity");

# The request is a real one, over a Unix socket in the project's folder.
$project->add_files(<<'FILES');
==> src/schema.ts
export const orders = pgTable("orders", { id: serial().primaryKey(), status: text() });
==> src/visit.ts
import http from "node:http";
import { activity } from "./activity";
import { asUser } from "./as-user";
import { db } from "./db";
import { orders, sessions, users } from "./schema";
const server = http.createServer(async (request, response) => {
  await asUser(request.headers["x-user"] as string, (tx) => tx.update(orders).set({ status: "paid" }));
  response.end();
});
server.listen("app.sock", async () => {
  await db.insert(orders).values({ status: "open" });
  await db.insert(users).values({ password: "secret" });
  await db.insert(sessions).values({ key: "secret" });
  await new Promise((done) => http.request({ socketPath: "app.sock", method: "POST", headers: { "x-user": "ana" } }, done).end());
  await db.update(orders).set({ status: "sent" });
  for (const entry of await activity(orders, 1)) console.log("entry", entry.author, entry.operation, entry.new_values.status);
  process.exit();
});
FILES
$project->sh('npx drizzle-kit generate; npx drizzle-kit migrate');
is( join('; ', $project->sh('npx tsx src/visit.ts') =~ /^entry (.*)/gm),
	'null UPDATE sent; ana UPDATE paid; null INSERT open',
	'a new table is logged with each request\'s user');
is($project->sql(q{SELECT count(*), count(*) FILTER (WHERE e::text ~ 'secret') FROM audit.rowlog e}), '4|0', 'no password or session');

like($project->sh('npx drizzle-kit generate'), qr/No schema changes/, 'generate finds nothing');
like($project->sh('npx drizzle-kit push --force'), qr/No changes detected/, 'nor does push');
like($project->follow('Test it'), qr/ pass 1$/m, 'the tests run');
is($project->sql('SELECT (SELECT count(*) FROM orders), count(*) FROM audit.rowlog', 'shop_test'), '0|0', 'and flush');

$project->add_files(qq{==> src/schema.ts\nexport const notes = pgTable("notes", { id: serial().primaryKey() });\n});
$project->sh('npx drizzle-kit push --force');
is($project->sql(q{INSERT INTO notes DEFAULT VALUES; SELECT count(*) FROM audit.data_op_log WHERE table_name = 'notes'}), 1, 'a pushed table is logged');

$project->all_followed_ok;
done_testing();
