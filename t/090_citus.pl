# On a Citus cluster, each arrangement of tables and logs is right or refused, and a distributed
# table's entries match its changes while shards move.  Skipped where Citus is not installed.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Rowlog::Test;
use Test::More;

my ($share) = run_command([qw(pg_config --sharedir)]);
plan skip_all => 'Citus is not installed' if !-e "$share/extension/citus.control";
seed();

# All nodes listen in the test's one socket folder, and nowhere else.
sub start_node
{
	my ($name) = @_;
	my $node = new_server($name);

	$node->append_conf('postgresql.conf', <<"CONF");
shared_preload_libraries = 'citus, rowlog'
citus.local_hostname = '@{[ $node->host ]}'
citus.node_conninfo = 'sslmode=disable'
citus.enable_statistics_collection = off
citus.shard_count = 4
wal_level = logical
max_wal_senders = 10
max_replication_slots = 10
max_connections = 100
max_prepared_transactions = 100
wal_retrieve_retry_interval = 100ms
CONF
	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION citus');
	return $node;
}

my ($main, @workers) = map { start_node($_) } qw(coordinator first second);
my $host = $main->host;
my $db = session($main);
my $worker = session($workers[0]);

$db->run("SELECT citus_set_coordinator_host('$host', " . $main->port . ')');
$db->run("SELECT citus_add_node('$host', " . $workers[0]->port . ')');
$db->run($_) for 'CREATE EXTENSION rowlog CASCADE', 'CREATE ROLE app LOGIN', 'CREATE ROLE clerk LOGIN ROLE app';

sub distributed_table
{
	my ($name, $options) = @_;
	$db->run("CREATE TABLE $name (tenant integer, id integer, n integer DEFAULT 0, secret text, PRIMARY KEY (tenant, id))");
	$db->run("SELECT create_distributed_table('$name', 'tenant'" . ($options // '') . ')');
	return;
}

# Runs statements in a transaction, and expects the last to fail for this reason.
sub refused
{
	my ($reason, @statements) = @_;
	my $final = pop @statements;

	$db->run($_) for 'BEGIN', @statements;
	like($db->error($final), $reason, "refused: $final");
	$db->run('ROLLBACK');
	return;
}

distributed_table('orders');
$db->run(q{SELECT rowlog.enable('orders', 'mask=>secret')});
$db->run('GRANT ALL ON orders TO app, clerk');

# This node gets the logged table, the log and the views from Citus's metadata sync.
$db->run("SELECT citus_add_node('$host', " . $workers[1]->port . ')');
$db->run(q{SELECT rebalance_table_shards('orders', shard_transfer_mode => 'block_writes')});

subtest 'the context reaches the workers' => sub {
	my $app = session($main, user => 'app');
	my $context = q{SELECT DISTINCT author, op_note, meta, login_role, active_role FROM rowlog WHERE data_new -> 'id' = };

	$app->run($_) for 'BEGIN', 'SET LOCAL ROLE clerk', q{SELECT rowlog.set_context('ann', op_note => 'it''s \ "new"', meta => '{"a": 1}')},
		q{INSERT INTO orders SELECT t, 1, 0, 'hidden' FROM generate_series(1, 20) t}, 'COMMIT';
	is($db->run("$context '1'"), q{ann|it's \ "new"|{"a": 1}|app|clerk}, 'set_context, and both roles');
	is($db->run('SELECT count(*), count(DISTINCT (transaction_id, stamp, revision_id)::text) FROM rowlog'),
		'20|1', 'one transaction across the workers');
	is($db->run(q{SELECT DISTINCT rel::text, table_name, data_new -> 'secret' FROM rowlog}),
		'public.orders|orders|[masked]', 'under the name of the table, and masked');

	$app->run($_) for 'BEGIN', q{SET LOCAL rowlog.author = 'bob'}, 'INSERT INTO orders VALUES (1, 2)', 'SAVEPOINT s',
		q{SET LOCAL rowlog.author = 'gone'}, 'INSERT INTO orders VALUES (1, 99)', 'ROLLBACK TO s',
		q{SET LOCAL rowlog.author = 'cy'}, 'INSERT INTO orders VALUES (1, 3)', 'RELEASE s',
		'INSERT INTO orders SELECT t, 3 FROM generate_series(2, 9) t', 'COMMIT';
	is($db->run("$context ANY ('{2,3,99}') ORDER BY 1"), "bob|||app|app\ncy|||app|app", 'SET LOCAL and savepoints');

	$app->run($_) for q{SET rowlog.author = 'dee'}, 'INSERT INTO orders VALUES (1, 4)', 'RESET rowlog.author', 'INSERT INTO orders VALUES (1, 5)';
	is($db->run("$context '4'"), 'dee|||app|app', 'a lone statement');
	is($db->run("$context '5'"), '|||app|app',    'nothing stays behind on the worker');
	$main->safe_psql('postgres', "SET rowlog.author = 'eve';\nCOPY orders (tenant, id) FROM STDIN;\n1\t6\n2\t6\n\\.\n");
	is($db->run("$context '6'"), 'eve|||postgres|postgres', 'COPY');
	$app->run('WITH new AS (INSERT INTO orders VALUES (1, 7) RETURNING id) SELECT * FROM new');
	is($db->run("$context '7'"), '|||app|app', 'a write in a WITH');
	$worker->run($_) for 'BEGIN', q{SELECT rowlog.set_context('fay')}, 'INSERT INTO orders SELECT t, 8 FROM generate_series(1, 20) t', 'COMMIT';
	is($db->run("$context '8'"), 'fay|||postgres|postgres', 'from a worker, to its own shards and others');
	like($app->error(q{SET rowlog.client_context = '{x}'}), qr/invalid value/, 'a client cannot set what is sent');
	is($db->run('SELECT count(*) FROM rowlog'), $db->run('SELECT count(*) FROM orders'), 'one entry for each row');
};

subtest 'reading and erasing on the coordinator' => sub {
	distributed_table('lines');
	$db->run($_) for 'BEGIN', q{SELECT rowlog.enable('lines')}, 'INSERT INTO lines VALUES (1, 1, 7)', 'COMMIT';
	$db->run($_) for 'BEGIN', q{SELECT rowlog.set_context('gus')}, 'UPDATE orders SET n = 1 WHERE (tenant, id) = (1, 1)',
		'UPDATE orders SET n = 2 WHERE tenant = 1 AND id = 1', 'COMMIT';
	my $history = q{SELECT operation, author, new_values ->> 'n' FROM rowlog.history('orders', ROW(1, 1))};

	is($db->run($history), "INSERT|ann|0\nUPDATE|gus|1\nUPDATE|gus|2", 'history, without the other table in the log');
	is($db->run(q{SELECT value, author FROM rowlog.blame('orders', ROW(1, 1)) WHERE column_name = 'n'}), '2|gus', 'blame');
	is($db->run(q{SELECT table_name, action FROM data_op_log WHERE author = 'gus' ORDER BY id}),
		"orders|U\norders|U", 'data_op_log');
	is($db->run(q{SELECT table_name, property_name, old_value, new_value FROM transaction_details WHERE author_id = 'gus'}),
		'orders|n|0|2', 'transaction_details');
	is($db->run(q{SELECT rel, logged, log, warnings FROM rowlog.status WHERE logged ORDER BY rel::text}),
		"lines|t|rowlog|{}\norders|t|rowlog|{}", 'status');
	is($db->run('SELECT count(*) FROM rowlog.gaps'), 0, 'no gap');

	is($db->run(q{SELECT rowlog.erase('orders', ROW(1, 1))}), 3, 'erase');
	is($db->run($history) =~ s/.*\|//gr, join("\n", ('[erased]') x 3), 'the values are gone');
	is($db->run(q{SELECT data_new -> 'n' FROM rowlog WHERE table_name = 'lines'}), 7, 'not those of the other table');
	is($db->run(q{SELECT rowlog.erase_column('lines', 'n')}), 1, 'erase_column');

	my $count = $db->run('SELECT count(*) FROM rowlog');
	is($db->run(q{SELECT rowlog.prune('rowlog', now())}), $count, 'prune');
	is($db->run('SELECT count(*) FROM rowlog'), 0, 'no entry is left');
	$count = $db->run('SELECT count(*) FROM orders');
	$db->run($_) for q{SELECT truncate_local_data_after_distributing_table('orders')}, 'DELETE FROM orders';
	is($db->run('SELECT operation, count(*) FROM rowlog GROUP BY 1'), "DELETE|$count", 'a DELETE on all shards');

	$db->run($_) for 'CREATE TABLE tenants (id integer PRIMARY KEY)', q{SELECT create_reference_table('tenants')},
		'INSERT INTO tenants VALUES (1)', 'ALTER TABLE lines ADD FOREIGN KEY (tenant) REFERENCES tenants ON DELETE CASCADE',
		'BEGIN', q{SET LOCAL rowlog.author = 'hal'}, 'DELETE FROM tenants', 'COMMIT';
	is($db->run(q{SELECT operation, author FROM rowlog WHERE table_name = 'lines'}), 'DELETE|hal', 'a cascade from a reference table');
	refused(qr/cannot log a TRUNCATE/, 'TRUNCATE tenants CASCADE');
	$db->run('DROP TABLE tenants CASCADE');
};

subtest 'what cannot be right is refused' => sub {
	refused(qr/^0A000 .*Citus manages/, "SELECT rowlog.$_")
	  for 'as_of(NULL::orders, now())', q{changes('orders', now())}, q{history_tree('orders', ROW(1, 1))}, 'seal()',
	  'verify()', 'pack()', q{create_log(packed => true)}, q{skip('orders', 'why')}, q{erase_entries('{1}')},
	  q{revert(entries => '{1}')}, 'feed()', q{partition_log('rowlog', '2100-01-01')},
	  q{erase('orders', ROW(1, 1), with_key => true)}, q{enable('lines', 'query=>on')};
	refused(qr/cannot log a TRUNCATE/, 'TRUNCATE orders');
	like($worker->error('TRUNCATE orders'), qr/cannot log a TRUNCATE/, 'on a worker too');
	refused(qr/operator does not exist/, q{SELECT FROM rowlog WHERE rel = 'orders'::regclass});
	refused(qr/replica/, 'SET LOCAL session_replication_role = replica', 'INSERT INTO orders VALUES (1, 1)');
	refused(qr/replica/, 'SET LOCAL citus.enable_unsafe_triggers = on', 'ALTER TABLE orders ENABLE ALWAYS TRIGGER t_rowlog');
	refused(qr/has row security/, 'ALTER TABLE orders ENABLE ROW LEVEL SECURITY');
	refused(qr/cannot be watched/, 'SET LOCAL citus.enable_schema_based_sharding = on', 'CREATE SCHEMA acme', q{SELECT rowlog.watch_schema('acme')});
	my $shard = $db->run(q{SELECT min(shardid) FROM pg_dist_shard JOIN pg_dist_shard_placement USING (shardid) WHERE logicalrelid = 'orders'::regclass AND nodeport = } . $workers[0]->port);
	like($worker->error($_), qr/logging of shard/, "on a worker: $_")
	  for "ALTER TABLE orders_$shard DISABLE TRIGGER t_rowlog_$shard", "DROP TRIGGER t_rowlog_$shard ON orders_$shard";
	is($db->run(q{SELECT bool_and(result ~ 'logging of shard') FROM run_command_on_shards('orders', 'ALTER TABLE %s DISABLE TRIGGER USER')}),
		't', 'and through run_command_on_shards');
	like($worker->error(q{SELECT rowlog.history('orders', ROW(1, 1))}), qr/a worker cannot/, 'history on a worker');
};

subtest 'other arrangements' => sub {
	$db->run($_) for 'CREATE TABLE plain (id integer PRIMARY KEY)', 'CREATE TABLE unlogged (id integer PRIMARY KEY)',
		'CREATE TABLE countries (id integer PRIMARY KEY)', q{SELECT create_reference_table('countries')},
		q{SELECT rowlog.create_log('local_log')}, q{SELECT rowlog.enable('plain', 'rowlog=>local_log')}, 'INSERT INTO plain VALUES (1)';
	distributed_table('apart', q{, colocate_with => 'none'});

	for my $unsafe (qw(on off))
	{
		my $set = "SET LOCAL citus.enable_unsafe_triggers = $unsafe";
		my $taken = $unsafe eq 'on' ? qr/Citus cannot take over/ : qr/because it has triggers/;

		for my $table (qw(plain local_log))
		{
			refused($taken, $set, "SELECT create_distributed_table('$table', 'id')");
			refused($taken, $set, "SELECT create_reference_table('$table')");
			refused(qr/Citus cannot take over/, $set, "SELECT citus_add_local_table_to_metadata('$table')");
		}
		refused(qr/Citus cannot take over/, $set, 'ALTER TABLE plain ADD FOREIGN KEY (id) REFERENCES countries NOT VALID');
		refused(qr/logging is not supported/, $set, $_->[0], "SELECT rowlog.enable($_->[1])")
		  for [ 'SELECT', q{'countries'} ], [ 'SELECT', q{'countries', 'rowlog=>local_log'} ],
		  [ q{SELECT citus_add_local_table_to_metadata('unlogged')}, q{'unlogged', 'rowlog=>local_log'} ],
		  [ q{SELECT create_distributed_table('unlogged', NULL)},    q{'unlogged', 'rowlog=>new_log'} ],
		  [ q{SET LOCAL citus.shard_replication_factor = 2; SELECT create_distributed_table('unlogged', 'id')}, q{'unlogged', 'rowlog=>new_log'} ],
		  [ q{CREATE TABLE parted (id integer) PARTITION BY RANGE (id); SELECT create_distributed_table('parted', 'id')}, q{'parted'} ];
		refused(qr/is not distributed, and/, $set, q{SELECT rowlog.enable('unlogged')});
		refused(qr/not distributed together/, $set, "SELECT rowlog.enable($_)") for q{'apart'}, q{'orders', 'rowlog=>local_log'};
		refused(qr/is not distributed, and/,  $set, q{SELECT undistribute_table('orders')});
		refused(qr/is not distributed/, $set, q{SELECT alter_distributed_table('lines', shard_count => 2, cascade_to_colocated => false)});
		refused(qr/log/, $set, q{SELECT undistribute_table('rowlog')});
		refused(qr/log/, $set, q{SELECT alter_distributed_table('rowlog', shard_count => 2, cascade_to_colocated => false)});
		refused(qr/not distributed together/, $set, q{SELECT update_distributed_table_colocation('rowlog', 'none')},
			'INSERT INTO orders VALUES (1, 1000)');
	}
	$db->run('UPDATE plain SET id = 2');
	is($db->run('SELECT count(*) FROM local_log'), 2, 'a plain table is logged as ever');
	is($db->run('SELECT * FROM rowlog.as_of(NULL::plain, (SELECT max(stamp) FROM local_log))'), 1, 'and has its past');
};

subtest 'a client of the coordinator that has the name of a node' => sub {
	$db->run('CREATE SCHEMA named AUTHORIZATION app');
	my $app = session($main, user => 'app');
	my $as_node = sub {
		$main->safe_psql('postgres', $_[0], connstr => $main->connstr('postgres') . q{ user=app application_name='citus_internal gpid=10000000001'});
	};

	$app->run($_) for 'CREATE TABLE named.parted (id integer PRIMARY KEY) PARTITION BY LIST (id)', q{SELECT rowlog.enable('named.parted')},
		'CREATE TABLE named.t (id integer PRIMARY KEY)', q{SELECT rowlog.enable('named.t')},
		'ALTER TRIGGER t_rowlog ON named.t RENAME TO t_rowlog_1',
		'ALTER TRIGGER t_rowlog_truncate ON named.t RENAME TO t_rowlog_truncate_1', 'ALTER TABLE named.t RENAME TO t_1';
	$as_node->('CREATE TABLE named.part PARTITION OF named.parted DEFAULT; INSERT INTO named.parted VALUES (1); TRUNCATE named.part');
	is($app->run('SELECT operation FROM named.rowlog ORDER BY id'), "INSERT\nTRUNCATE", 'its new partition is logged in full');
	$as_node->('ALTER TABLE named.t_1 DISABLE TRIGGER t_rowlog_1; INSERT INTO named.t_1 VALUES (1); ALTER TABLE named.t_1 ENABLE TRIGGER t_rowlog_1');
	is($db->run(q{SELECT DISTINCT table_name FROM rowlog.gaps WHERE schema_name = 'named'}), 't_1', 'a table with the name of a shard has its gap');
	$db->run('DROP SCHEMA named CASCADE');
};

subtest 'migrations' => sub {
	$db->run($_) for 'ALTER TABLE orders RENAME secret TO pin', 'ALTER TABLE orders ADD note text', 'ALTER TABLE orders RENAME TO sales',
		'CREATE INDEX ON sales (note)', 'ALTER TABLE rowlog RENAME TO trail', q{INSERT INTO sales VALUES (3, 100, 0, 'hidden', 'hi')};
	is($db->run(q{SELECT new_values ->> 'pin', new_values ->> 'note' FROM rowlog.history('sales', ROW(3, 100))}),
		'[masked]|hi', 'the mask and the log follow their renames');
	$db->run($_) for 'ALTER TABLE trail RENAME TO rowlog', 'ALTER TABLE sales RENAME TO orders', 'ALTER TABLE orders DROP note',
		q{SELECT rowlog.enable('orders', 'require=>author')};
	like($db->error('DELETE FROM orders'), qr/needs an author/, 'a second enable');

	# The way to change the number of shards.
	$db->run($_) for 'BEGIN', 'SET LOCAL citus.multi_shard_modify_mode = sequential', q{SELECT rowlog.disable('orders'), rowlog.disable('lines')},
		q{SELECT alter_distributed_table('orders', shard_count => 6, cascade_to_colocated => true)},
		q{SELECT rowlog.enable('orders', 'mask=>pin')}, 'COMMIT', 'DROP TABLE lines', 'DELETE FROM orders';
	is($db->run(q{SELECT operation FROM rowlog.history('orders', ROW(3, 100))}), "INSERT\nDELETE", 'history outlives alter_distributed_table');
	is($db->run(q{SELECT count(*) FROM transaction_details WHERE thing_id LIKE '3_100' AND property_name = 'id'}), 2, 'and so do the views');
};

subtest 'an owner who is no superuser, with shards on the coordinator' => sub {
	my $app = session($main, user => 'app');

	$db->run($_) for 'CREATE SCHEMA crm AUTHORIZATION app', "SELECT citus_set_node_property('$host', @{[ $main->port ]}, 'shouldhaveshards', true)";
	$app->run($_) for 'CREATE TABLE crm."Notes" (gone integer, org text, id integer, PRIMARY KEY (org, id))', 'ALTER TABLE crm."Notes" DROP gone',
		q{INSERT INTO crm."Notes" VALUES ('before', 0)}, 'ALTER TABLE crm."Notes" ENABLE ROW LEVEL SECURITY',
		'BEGIN', 'SET LOCAL citus.multi_shard_modify_mode = sequential', q{SELECT create_distributed_table('crm."Notes"', 'org')},
		q{SELECT rowlog.enable('crm."Notes"')}, q{SELECT rowlog.set_context('ida')},
		q{INSERT INTO crm."Notes" SELECT 'org ' || i, i FROM generate_series(1, 3000) i}, 'COMMIT';
	is($app->run(q{SELECT count(DISTINCT id), count(DISTINCT id % 32768), min(author) FROM crm.rowlog WHERE tenant = data_new -> 'org'}),
		'3000|3|ida', 'each node logs its own rows');
	is($app->run(q{SELECT rowlog.erase('crm."Notes"', ROW('org 7', 7))}), 1, 'erase');
	is($app->run('SELECT count(*) FROM crm.transaction_details'), 6000, 'the views');
	$db->run($_) for 'CREATE ROLE auditor LOGIN IN ROLE pg_read_all_data';
	is(session($main, user => 'auditor')->run('SELECT count(*) FROM crm.rowlog'), 0, 'the log hides what row security hides');
	like($app->error(q{SELECT rowlog.enable('crm."Notes"', 'exclude=>org')}), qr/distribution column/, 'the tenant cannot be hidden');

	$app->run($_) for q{SELECT rowlog.disable('crm."Notes"')}, 'TRUNCATE crm."Notes"', q{INSERT INTO crm."Notes" VALUES ('after', 0)},
		'DROP VIEW crm.transaction_details', q{SELECT rowlog.create_log('crm.rowlog')},
		q{SELECT undistribute_table('crm.rowlog')};
	is($app->run('SELECT count(*) FROM crm.transaction_details'), 6000, 'the entries outlast disable and undistribute_table');

	# A watched schema gets the shards too, as new tables.
	$app->run($_) for q{SELECT rowlog.create_log('crm.plain_log')}, q{SELECT rowlog.watch_schema('crm', '{Notes}', '{rowlog=>crm.plain_log}')},
		'CREATE TABLE crm.calls (id integer PRIMARY KEY)', q{SELECT rowlog.disable('crm.calls')},
		q{SELECT create_distributed_table('crm.calls', 'id')}, q{SELECT rowlog.enable('crm.calls', 'rowlog=>crm.call_log')},
		'INSERT INTO crm.calls SELECT generate_series(1, 50)';
	is($app->run('SELECT (SELECT count(*) FROM crm.call_log), count(*) FROM crm.plain_log'), '50|0', 'no shard is logged by itself');
	$db->run($_) for 'DROP SCHEMA crm CASCADE', "SELECT citus_set_node_property('$host', @{[ $main->port ]}, 'shouldhaveshards', false)";
};

subtest 'a write for one tenant touches one worker' => sub {
	$db->run($_) for 'BEGIN', 'INSERT INTO orders VALUES (1, 1)';
	my @writing = grep { $_->safe_psql('postgres', q{SELECT count(*) FROM pg_locks WHERE mode = 'RowExclusiveLock' AND relation::regclass::text ~ '^(orders|rowlog)'}) } @workers;
	my @open = grep { $_->safe_psql('postgres', q{SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'}) } @workers;

	is(scalar @writing, 1, 'one worker writes');
	is(scalar @open,    1, 'and the other is not even asked');
	$db->run('ROLLBACK');
};

subtest 'writers run while shards move' => sub {
	$db->run($_) for 'DELETE FROM orders', 'TRUNCATE rowlog', 'INSERT INTO orders SELECT t, i FROM generate_series(1, 12) t, generate_series(1, 2) i';

	# As if the clock of the worker that the shard starts on were a day ahead.
	my $port = $db->run(q{SELECT nodeport FROM pg_dist_shard_placement WHERE shardid = get_shard_id_for_distribution_column('orders', 1)});
	$_->safe_psql('postgres', q{SELECT setval('rowlog_id_seq', nextval('rowlog_id_seq') + 86400::bigint * 65536)})
	  for grep { $_->port == $port } @workers;
	my $finish = start_pgbench($main, <<'SQL', qw(-T 12 -R 150));
\set tenant random(1, 12)
\set id random(1, 2)
BEGIN;
SELECT rowlog.set_context('client ' || :client_id);
UPDATE orders SET n = n + 1, pin = 'client ' || :client_id WHERE tenant = :tenant AND id = :id;
SELECT rowlog.set_context(op_note => 'client ' || :client_id);
UPDATE orders SET n = n + 1 WHERE tenant = :tenant AND id = :id;
COMMIT;
SQL

	# There and back, so that a shard also goes to the node with the lower range of ids.
	for my $mode (qw(block_writes force_logical force_logical block_writes))
	{
		my $before = $db->run('SELECT count(*) FROM rowlog WHERE tenant = 1');

		$main->poll_query_until('postgres', "SELECT count(*) > $before OR now() > '@{[ $db->run(q{SELECT now() + '2 s'}) ]}' FROM rowlog WHERE tenant = 1");
		$db->run('CALL citus_cleanup_orphaned_resources()');
		$db->run(<<"SQL");
SELECT citus_move_shard_placement(shardid, nodeid, (SELECT nodeid FROM pg_dist_node o WHERE o.groupid NOT IN (0, p.groupid)), '$mode')
FROM pg_dist_placement p JOIN pg_dist_node USING (groupid) WHERE shardid = get_shard_id_for_distribution_column('orders', 1)
SQL
	}
	$db->run(q{SELECT isolate_tenant_to_new_shard('orders', 1, 'CASCADE', 'block_writes')});
	my $output = $finish->();
	my ($done) = $output =~ /actually processed: (\d+)/;

	unlike($output, qr/error|aborted/i, 'no writer failed');
	note "$done transactions";
	is($db->run('SELECT sum(n) FROM orders'), 2 * $done, 'every change was made');
	is($db->run(q{SELECT count(*), count(DISTINCT id) FROM rowlog}), join('|', (24 + 2 * $done) x 2), 'each has one entry, with an id of its own');
	is($db->run(q{SELECT count(*) FROM rowlog WHERE operation = 'UPDATE' AND author LIKE 'client _'}), 2 * $done, 'all have an author');
	is($db->run('SELECT count(*) FROM rowlog WHERE op_note = author'), $done, 'which is their own client');
	is($db->run('SELECT count(DISTINCT id % 32768) FROM rowlog WHERE tenant = 1'), 2, 'both workers logged for the tenant that moved');
	for (split /\n/, $db->run('SELECT (tenant, id)::text, n FROM orders ORDER BY 1'))
	{
		my ($key, $n) = split /\|/;
		is($db->run("SELECT string_agg(new_values ->> 'n', ' ') FROM rowlog.history('orders', ROW$key)"), join(' ', 0 .. $n), "the history of $key is whole and in order");
	}
	is($_->safe_psql('postgres', q{SELECT pg_relation_size('rowlog')}), 0, 'no entry is in a shell') for $main, @workers;
};

subtest 'a node that has not loaded rowlog' => sub {
	$main->append_conf('postgresql.conf', q{shared_preload_libraries = 'citus'});
	$main->restart;
	$db = session($main);
	like($db->error('INSERT INTO orders VALUES (1, 50)'), qr/without its client's context/, 'its write is refused');
	$db = session($main);
	$db->run($_) for 'SET citus.enable_unsafe_triggers = on', q{SELECT create_reference_table('local_log')};
	like($db->error('INSERT INTO plain VALUES (3)'), qr/is not distributed, and/, 'and so is one whose log Citus took over unseen');
};

subtest 'DROP EXTENSION' => sub {
	my $entries = q{SELECT count(*), min(table_name) FROM rowlog};
	my $before = $db->run($entries);

	$db->run($_) for 'DROP TABLE plain, local_log CASCADE', 'DROP EXTENSION rowlog CASCADE', 'INSERT INTO orders VALUES (1, 50)';
	is($db->run($entries), $before, 'keeps the entries');
};

done_testing();
