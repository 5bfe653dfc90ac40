# The ways to log a table.
#
#   attach     SQL that starts logging {{table}}, or a function of the table and its key columns
#   detach     SQL that undoes what dropping the schema does not
#   log        where the entries go, if not to rowlog
#   entries    entries per changed row, by operation, if not one
#   extension  what must be installed
#   alone      use a connection of its own
#   replay     time only the insertion of the finished entries
#   begin      PL/pgSQL to run first in each one-row transaction
package Bench::Contenders;
use v5.26;
use warnings;
use Exporter qw(import);
use List::Util qw(pairmap);

use Bench::Options qw(chosen);
use Bench::Session qw(expand sql_file);

our @EXPORT_OK = qw(contender contenders attach);

my $ENABLE  = q{SELECT rowlog.enable('{{table}}', VARIADIC '{ {{arguments}} }')};
my $NOTHING = { INSERT => 0, UPDATE => 0, DELETE => 0, TRUNCATE => 0 };
my @CONTEXT = (
	author      => 'ana',
	op_type     => 'RENAME',
	op_note     => 'ticket 812',
	revision_id => '7f1c0a52-3d0e-4b7e-9a55-0c6f1d2e8b44',
	is_bot      => 'false',
	meta        => '{"request": 4711}',
);

sub baseline {
	my ($file, $old, $new) = @_;
	return sub {
		my ($table, @key) = @_;
		my $text_of = sub {
			my ($row) = @_;
			return join " || '∆' || ", map { "$row.${_}::text" } @key;
		};
		return expand(
			sql_file($file),
			table       => $table,
			columns     => sql_file('baseline_columns'),
			context     => sql_file('baseline_context'),
			key         => join(', ', @key),
			old_key     => $text_of->($old),
			new_key     => $text_of->($new),
			key_changed => join(' OR ', map { "$old.$_ <> $new.$_" } @key));
	};
}

my %CONTENDERS = (
	'no trigger'      => { attach => '', entries => $NOTHING },
	'rowlog'          => { attach => $ENABLE },
	'row-level'       => { attach => baseline(qw(row_level OLD NEW)) },
	'statement-level' => { attach => baseline(qw(statement_level o n)) },
	'floor'           => { attach => $ENABLE, replay => 1 },
	'table_log'       => {
		extension => 'table_log',
		attach    => q{CREATE EXTENSION table_log;
			SELECT table_log_init(5, current_schema, '{{table}}', current_schema, 'history')},
		log     => 'history',
		entries => { UPDATE => 2 },
	},
	'periods' => {
		extension => 'periods',
		attach    => q{CREATE EXTENSION IF NOT EXISTS btree_gist SCHEMA public;
			CREATE EXTENSION periods SCHEMA public;
			SELECT periods.add_system_time_period('{{table}}');
			SELECT periods.add_system_versioning('{{table}}', 'history')},

		# Its event triggers would slow down the others, and refuse to let the table go.
		detach => q{SET session_replication_role = replica;
			DROP EXTENSION periods CASCADE; DROP SCHEMA IF EXISTS periods; RESET session_replication_role},
		log     => 'history',
		entries => { INSERT => 0 },

		# It keeps a saved plan for each row, which slows down all later DDL in that connection.
		alone => 1,
	},
	'empty C trigger' => {
		attach => qq{CREATE FUNCTION empty_trigger() RETURNS trigger
				LANGUAGE c AS '@{[ $ENV{ROWLOG_WORK} // '' ]}/empty_trigger';
			CREATE TRIGGER empty AFTER INSERT OR UPDATE OR DELETE ON {{table}}
				FOR EACH ROW EXECUTE FUNCTION empty_trigger()},
		entries => $NOTHING,
	},
	'rowlog, context set' => {
		attach => join(';', $ENABLE, pairmap { "SET rowlog.$a = '$b'" } @CONTEXT),
		detach => join(';', pairmap { "RESET rowlog.$a" } @CONTEXT),
	},
	'rowlog, set_context()' => {
		attach => $ENABLE,
		begin  => 'PERFORM rowlog.set_context(' . join(', ', pairmap { "$a => '$b'" } @CONTEXT) . ');',
	},
);

sub contender {
	my ($name) = @_;
	return { name => $name, log => 'rowlog', begin => '', $CONTENDERS{$name}->%* };
}

# Those of the named contenders that are chosen and installed.
sub contenders {
	my ($db, @names) = @_;
	my %available = map { $_ => 1 } $db->query('SELECT name FROM pg_available_extensions');
	return grep { !$_->{extension} || $available{ $_->{extension} } }
		map { contender($_) } grep { chosen(contender => $_) } @names;
}

# The SQL that makes a contender log a table. Only rowlog takes the arguments.
sub attach {
	my ($contender, $table, $key, $arguments) = @_;
	my $attach = $contender->{attach};
	return $attach->($table, split /, /, $key) if ref $attach;
	return expand($attach, table => $table, arguments => $arguments // '');
}

1;
