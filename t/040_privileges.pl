# What each kind of role can do with each object that the extension makes.
use strict;
use warnings;

use Rowlog::Test;
use Test::More;

my $node = new_server('main');
$node->start;
my $admin = session($node);
my @roles = qw(writer reader owner keeper tenant stranger);

# "owner" has the table, and "keeper" its log.  Default privileges must reach nothing of rowlog's.
$admin->run("CREATE ROLE $_") for @roles;
$admin->run(<<'SQL');
ALTER DEFAULT PRIVILEGES FOR ROLE postgres, keeper GRANT ALL ON TABLES TO stranger;
ALTER DEFAULT PRIVILEGES FOR ROLE postgres, keeper GRANT ALL ON SEQUENCES TO stranger;
CREATE EXTENSION rowlog CASCADE;
CREATE SCHEMA app AUTHORIZATION owner;
GRANT USAGE ON SCHEMA app TO PUBLIC;
GRANT CREATE ON SCHEMA public TO keeper;

SET ROLE keeper;
SELECT rowlog.create_log();
GRANT INSERT ON rowlog TO owner;
GRANT SELECT ON rowlog, data_op_log, transaction_details TO reader, tenant;
ALTER TABLE rowlog ENABLE ROW LEVEL SECURITY;
CREATE POLICY everything ON rowlog TO reader, owner USING (true);
CREATE POLICY own ON rowlog TO tenant USING (data_new -> 'v' = 'tenant');

SET ROLE owner;
CREATE TABLE app.t (id integer PRIMARY KEY, v text);
CREATE TABLE app.fresh (id integer PRIMARY KEY);
GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON app.t TO writer;
GRANT SELECT ON app.t, app.fresh TO reader, keeper, tenant;
SELECT rowlog.enable('app.t', 'rowlog=>public.rowlog');
INSERT INTO app.t VALUES (1, 'first'), (2, 'tenant');
UPDATE app.t SET v = 'secret' WHERE id = 1;
RESET ROLE;
SQL

my $all = "@roles";
my $entry = q{ROW(3::bigint, transaction_id, stamp, stamp, 'INSERT'::text, '1'::text, NULL::text, 0, 0,
                  ''::hstore, 'v=>x'::hstore, NULL::text)};
my ($id, $stamp) = split /\|/, $admin->run('SELECT transaction_id, stamp FROM rowlog LIMIT 1');

my %schema_of = map { split /\|/ } split /\n/, $admin->run(
	q{SELECT proname, pronamespace::regnamespace FROM pg_proc WHERE pronamespace::regnamespace::text ~ '^rowlog'});

# Both take a function call without its schema.
sub schema_of { my ($call) = @_; return $schema_of{ $call =~ s/\(.*//sr }; }
sub qualified { my ($call) = @_; return schema_of($call) . '.' . $call =~ s/\(.*//sr; }

# The object, a statement, who may run it, and who then sees the value "secret".
# In "GIVEN a THEN b", a superuser runs a first.
my @matrix = (
	[ 'rowlog.t_rowlog_aiud', q{UPDATE app.t SET v = 'x'}, 'writer owner' ],
	[ 'rowlog.t_rowlog_aiud', 'TRUNCATE app.t',            'writer owner' ],
	[   'rowlog.t_rowlog_aiud',
		q{CREATE TEMP TABLE mine (id integer); GRANT SELECT ON mine TO keeper; SELECT rowlog.enable('mine', 'rowlog=>public.rowlog')},
		'owner keeper'
	],
	[ 'rowlog_internal.t_rowlog_leaf_truncate', 'CREATE TRIGGER x BEFORE TRUNCATE ON app.t EXECUTE FUNCTION rowlog_internal.t_rowlog_leaf_truncate()', 'owner' ],
	[ 'rowlog_internal.t_rowlog_replica', 'CREATE TRIGGER x BEFORE TRUNCATE ON app.t EXECUTE FUNCTION rowlog_internal.t_rowlog_replica()', 'owner' ],
	[ 'rowlog_internal.t_rowlog_removal', 'CREATE TRIGGER x BEFORE TRUNCATE ON rowlog EXECUTE FUNCTION rowlog_internal.t_rowlog_removal()', 'keeper' ],
	[ 'rowlog_internal.t_rowlog_ddl', 'CREATE EVENT TRIGGER x ON sql_drop EXECUTE FUNCTION rowlog_internal.t_rowlog_ddl()', '' ],

	[ 'public.rowlog', 'TABLE rowlog', 'reader keeper tenant', 'reader keeper' ],
	[
		'public.rowlog',
		q{INSERT INTO rowlog (id, stamp, rel, operation, data_old, data_new) VALUES (0, now(), 'app.t', 'INSERT', '', '')},
		'owner keeper'
	],
	map({ [ 'public.rowlog', $_, 'keeper' ] } 'UPDATE rowlog SET author = NULL', 'DELETE FROM rowlog', 'TRUNCATE rowlog'),
	[ 'public.rowlog_id_seq',       q{SELECT nextval('rowlog_id_seq')}, 'keeper' ],
	[ 'public.data_op_log',         'TABLE data_op_log',                'reader keeper tenant', 'reader keeper' ],
	[ 'public.data_op_log',         'DELETE FROM data_op_log',          'keeper' ],
	[ 'public.transaction_details', 'TABLE transaction_details',        'reader keeper tenant', 'reader keeper' ],

	[ 'rowlog.status',  'TABLE rowlog.status',  $all ],
	[ 'rowlog.journal', 'TABLE rowlog.journal', $all ],
	[ 'rowlog.gaps',    'TABLE rowlog.gaps',    $all ],
	[ 'rowlog_internal.keep_journal_local', 'CREATE TRIGGER x BEFORE DELETE ON app.t FOR EACH ROW EXECUTE FUNCTION rowlog_internal.keep_journal_local()', 'owner' ],
	map({ [ 'rowlog.journal', $_, '' ] } 'INSERT INTO rowlog.journal DEFAULT VALUES', 'UPDATE rowlog.journal SET detail = NULL',
		'DELETE FROM rowlog.journal', 'TRUNCATE rowlog.journal'),
	[ 'rowlog.lastval_seq', 'SELECT FROM rowlog.lastval_seq',         $all ],
	[ 'rowlog.lastval_seq', q{SELECT nextval('rowlog.lastval_seq')}, '' ],

	[ 'rowlog.history', q{SELECT rowlog.history('app.t', 1)},       'reader keeper tenant', 'reader keeper' ],
	[ 'rowlog.history_tree', q{SELECT rowlog.history_tree('app.t', 1)}, 'reader keeper tenant', 'reader keeper' ],
	[ 'rowlog.blame',   q{SELECT rowlog.blame('app.t', 1)},         'keeper',               'keeper' ],
	[ 'rowlog.feed',    'SELECT rowlog.feed()',                     'keeper',               'keeper' ],
	[ 'rowlog.changes', q{SELECT rowlog.changes('app.t', now())},   'keeper',               '' ],
	[ 'rowlog.as_of',   'SELECT rowlog.as_of(NULL::app.t, now())', 'keeper',               'keeper' ],
	[   'rowlog.as_of', 'GIVEN ALTER TABLE rowlog DISABLE ROW LEVEL SECURITY THEN SELECT rowlog.as_of(NULL::app.t, now())',
		'reader keeper tenant', 'reader keeper tenant'
	],
	[ 'rowlog.revert', 'SELECT rowlog.revert(2)', '' ],
	[   'rowlog.revert', 'GIVEN ALTER TABLE rowlog DISABLE ROW LEVEL SECURITY; GRANT SELECT ON rowlog TO writer THEN SELECT rowlog.revert(2)',
		'writer'
	],
	[ 'rowlog.erase', q{SELECT rowlog.erase('app.t', 1)},      'keeper' ],
	[ 'rowlog.erase_column',  q{SELECT rowlog.erase_column('app.t', 'v')}, 'keeper' ],
	[ 'rowlog.erase_entries', q{SELECT rowlog.erase_entries('{1}')},       'keeper' ],
	[ 'rowlog.seal',          'SELECT rowlog.seal()',                      'keeper' ],
	[ 'rowlog.verify',        'SELECT rowlog.verify()',                    'keeper' ],
	[   'rowlog.verify', 'GIVEN ALTER TABLE rowlog DISABLE ROW LEVEL SECURITY; SELECT rowlog.seal() THEN SELECT rowlog.verify()',
		'reader keeper tenant'
	],
	[ 'rowlog.pack', q{GIVEN SELECT rowlog.create_log(packed => true) THEN SELECT rowlog.pack()}, 'keeper' ],
	[ 'rowlog.unpack', q{GIVEN SELECT rowlog.create_log(packed => true) THEN SELECT rowlog.unpack()}, 'keeper' ],
	[ 'rowlog_internal.make_packed',  q{SELECT rowlog_internal.make_packed('rowlog')}, 'keeper' ],
	[ 'rowlog_internal.pack_wrapper', 'CREATE FOREIGN DATA WRAPPER x HANDLER rowlog_internal.pack_wrapper', '' ],
	[ 'rowlog_internal.t_rowlog_pack_removal', 'CREATE TRIGGER x BEFORE TRUNCATE ON app.t EXECUTE FUNCTION rowlog_internal.t_rowlog_pack_removal()', 'owner' ],
	[ 'rowlog.prune', q{SELECT rowlog.prune('rowlog', now())}, 'keeper' ],
	[   'rowlog_internal.entry_details',
		"SELECT rowlog_internal.entry_details('rowlog', $entry, transaction_id, stamp, 'app', 't', 'app.t'::regclass)
		 FROM (SELECT ${id}::bigint, timestamptz '$stamp') e (transaction_id, stamp)",
		'reader keeper tenant', 'reader keeper'
	],

	map({ [ qualified($_), 'SELECT ' . schema_of($_) . ".$_", 'owner' ] } q{skip('app.t', 'why')}, q{adopt('app.t')},
		q{enable('app.fresh')}, q{enable_schema('app')}, q{disable('app.t')}, q{drop_triggers('app.t', '{}')},
		q{op_log_enable('app.fresh')}, q{op_log_enable_in('public', 'app.fresh', NULL, NULL, NULL)},
		q{enable_tree('app.fresh', '{}', 'app.fresh')}, q{watch_schema('app')}, q{unwatch_schema('app')},
		q{op_log_disable('app.t')}, q{create_log('app.new')}, q{build_log('app', 'new', 'owner')}),
	map({ [ qualified($_), 'GIVEN DROP VIEW data_op_log THEN SELECT ' . schema_of($_) . ".$_", 'keeper' ] } 'create_log()',
		q{complete_log('rowlog')}, q{create_views('rowlog')}, q{create_view('rowlog', 'v', 'TABLE public.rowlog')}),
	[ 'rowlog_internal.complete_columns', q{GIVEN ALTER TABLE rowlog DROP op_type CASCADE THEN SELECT rowlog_internal.complete_columns('rowlog')}, 'keeper' ],
	[ 'rowlog_internal.complete_indexes', q{GIVEN DROP INDEX rowlog_old_pk_idx THEN SELECT rowlog_internal.complete_indexes('rowlog')}, 'keeper' ],
	[ 'rowlog.partition_log', q{SELECT rowlog.partition_log('rowlog', now() + '1 day')}, 'keeper' ],
	[ 'rowlog_internal.check_partitionable', q{SELECT rowlog_internal.check_partitionable('rowlog')}, $all ],
	[ 'rowlog_internal.prepare_partitioning', q{SELECT rowlog_internal.prepare_partitioning('rowlog', now(), 'public.a', 'b')}, 'keeper' ],
	[ 'rowlog_internal.add_log_policies', q{SELECT rowlog_internal.add_log_policies('rowlog')}, 'keeper' ],
	[   'rowlog_internal.drop_log_policies',
		q{GIVEN SELECT rowlog_internal.add_log_policies('rowlog') THEN SELECT rowlog_internal.drop_log_policies('rowlog')}, 'keeper'
	],
	[ 'rowlog_internal.protect_log', q{GIVEN ALTER TABLE rowlog DISABLE ROW LEVEL SECURITY THEN SELECT rowlog_internal.protect_log('rowlog')}, 'keeper' ],
	[   'rowlog_internal.retype_rel',
		q{GIVEN DROP VIEW data_op_log, transaction_details THEN SELECT rowlog_internal.retype_rel('rowlog', 'regclass')}, 'keeper'
	],
	[ 'rowlog_internal.run_as', q{SELECT rowlog_internal.run_as('keeper', 'TABLE rowlog')}, '' ],
	[ 'rowlog_internal.release_logs', 'SELECT rowlog_internal.release_logs()', $all ],

	# The server only warns of a REVOKE that the caller may not do.
	[   'rowlog_internal.make_private',
		q{DO $$ BEGIN PERFORM rowlog_internal.make_private('data_op_log', 'keeper');
		  IF has_table_privilege('reader', 'data_op_log', 'SELECT') THEN RAISE insufficient_privilege; END IF; END $$},
		'keeper'
	],

	map({ [ "rowlog_internal.table_ref_$_", q{SELECT 'app.t'::rowlog.table_ref}, $all ] } qw(in out recv send bigint)),
	map({ [ "rowlog_internal.node_table_ref_$_", q{SELECT 'app.t'::rowlog.node_table_ref}, $all ] } qw(in out recv send)),
	[   'rowlog_internal.create_distributed_views',
		q{GIVEN DROP VIEW data_op_log THEN SELECT rowlog_internal.create_distributed_views('rowlog')}, 'keeper'
	],
	[   'rowlog_internal.build_distributed_log',
		q{GIVEN CREATE FUNCTION pg_catalog.create_distributed_table(regclass, text, colocate_with text) RETURNS text RETURN $2}
		  . q{ THEN SELECT rowlog_internal.build_distributed_log('app.t', 'id', 'app', 'new')},
		'owner'
	],
	[ 'rowlog_internal.entry_weight_support', 'SELECT rowlog_internal.entry_weight(oid::bigint) FROM pg_am', $all ],

	# These read their arguments or the catalog, and change nothing.
	map({ [ qualified($_), 'SELECT ' . schema_of($_) . ".$_", $all ] } q{set_context('me')},
		q{json_diff('1', '2')}, q{row_diff('app.t', 'v=>1', 'v=>2')}, q{entry_raw_data('', 'v=>1', NULL)},
		q{entry_diff('v=>1', 'v=>2', NULL)}, q{entry_json_diff('v=>1', 'v=>2', NULL)}, q{entry_time('2000-01-01')},
		'entry_weight(1)', 'default_log()', q{default_schema('{public}')}, q{is_log('rowlog')}, q{argument('a', 'b')},
		q{side_table('rowlog', 'seals')}, q{side_table_log('app.t')}, 'log_columns()', 'full_log_columns()',
		q{report_schema('app', 0, '{}')}, q{rel_stays_regclass('rowlog')}, q{role_to_alter('rowlog', 'rel')}, q{view_queries('rowlog')},
		q{inspect_trigger(oid) FROM pg_trigger WHERE tgname = 't_rowlog'}, q{table_status('app.t')}, q{enable_arguments('app.t', '{}', 'app.t')}, q{inheritance_children('app.t')},
		q{inspect_arguments('app.t', '{diff=>v}')}),);

for (@matrix)
{
	my ($object, $statement, $may, $sees) = @$_;
	my ($before, $sql) = $statement =~ /^(?:GIVEN (.*) THEN )?(.*)/s;
	my (@allowed, @saw);

	for my $role (@roles)
	{
		$admin->run('BEGIN; ' . ($before // '') . "; SET LOCAL SESSION AUTHORIZATION $role");
		my ($rows, $error) = $admin->attempt($sql);
		$admin->run('ROLLBACK');
		push @allowed, $error ? "$role ($error)" : $role if $error !~ /^42501 /;
		push @saw, $role if ($rows // $error) =~ /secret/;
	}
	is("@allowed; sees: @saw", "$may; sees: " . ($sees // ''), $sql =~ s/\s+/ /gr);
}

my %covered = map { $_->[0] => 1 } @matrix;
my @objects = split /\n/, $admin->run(
	q{SELECT pronamespace::regnamespace || '.' || proname FROM pg_proc WHERE pronamespace::regnamespace::text ~ '^rowlog'
	  UNION SELECT relnamespace::regnamespace || '.' || relname FROM pg_class
	  WHERE relnamespace::regnamespace::text IN ('rowlog', 'rowlog_internal', 'public') AND relkind <> 'i' ORDER BY 1});
is_deeply([ sort keys %covered ], \@objects, 'the matrix has every function, view, table and sequence');
is($admin->run(q{SELECT proname FROM pg_proc WHERE pronamespace::regnamespace::text ~ '^rowlog' AND prosecdef}),
	'', 'no function runs as its owner');

done_testing();
