# The ways to log a table.
#
#   install    SQL that makes the extension, if not this rowlog; without any, no log is made
#   alter_log  SQL to run on the new log
#   attach     SQL that starts logging {{table}}, or a function of the table and its key columns
#   log        where the entries go, if not to rowlog
#   entries    entries per changed row, by operation, if not one
#   needs      a query that tells whether the server can run it
#   connect    SQL to run first in each connection
#   begin      PL/pgSQL to run first in each one-row transaction
#   pack       SQL that packs the log
package Bench::Contenders;
use v5.26;
use warnings;
use Exporter qw(import);
use List::Util qw(pairmap);

use Bench::Options qw(chosen option);
use Bench::Peer qw(read_peer install_release);
use Bench::Session qw(expand sql_file);

our @EXPORT_OK = qw(find_contenders contender contenders rowlogs peers release attach);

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

sub extension_is_available {
	my ($name) = @_;
	return "SELECT FROM pg_available_extensions WHERE name = '$name'";
}

my %DEFAULTS = (
	install => 'CREATE EXTENSION rowlog CASCADE',
	log     => 'rowlog',
	map { $_ => '' } qw(alter_log connect begin pack));

my %CONTENDERS = (
	'no trigger'     => { attach => '', entries => $NOTHING },
	'rowlog'         => { attach => $ENABLE },
	'rowlog, packed' => {
		needs     => q{SELECT FROM pg_proc WHERE proname = 'create_log' AND 'packed' = ANY (proargnames)},
		alter_log => q{SELECT rowlog.create_log('rowlog', packed => true)},
		attach    => $ENABLE,

		# The space that the moved entries leave is used again, so it is not counted.
		pack => q{SELECT rowlog.pack('rowlog'); VACUUM FULL rowlog},
	},
	'row-level'       => { attach => baseline(qw(row_level OLD NEW)) },
	'statement-level' => { attach => baseline(qw(statement_level o n)) },
	'typed rows'      => { attach => sql_file('typed_rows'), log => 'history' },
	'table_log'       => {
		needs  => extension_is_available('table_log'),
		attach => q{CREATE EXTENSION table_log;
			SELECT table_log_init(5, current_schema, '{{table}}', current_schema, 'history')},
		log     => 'history',
		entries => { UPDATE => 2 },
	},
	'periods' => {
		needs  => extension_is_available('periods'),
		attach => q{CREATE EXTENSION periods CASCADE;
			SELECT periods.add_system_time_period('{{table}}');
			SELECT periods.add_system_versioning('{{table}}', 'history')},
		log     => 'history',
		entries => { INSERT => 0 },
	},
	'empty C trigger' => {
		attach => qq{CREATE FUNCTION empty_trigger() RETURNS trigger
				LANGUAGE c AS '@{[ $ENV{ROWLOG_WORK} // '' ]}/empty_trigger';
			CREATE TRIGGER empty AFTER INSERT OR UPDATE OR DELETE ON {{table}}
				FOR EACH ROW EXECUTE FUNCTION empty_trigger()},
		entries => $NOTHING,
	},
	'rowlog, context set' => {
		attach  => $ENABLE,
		connect => join(';', pairmap { "SET rowlog.$a = '$b'" } @CONTEXT),
	},
	'rowlog, set_context()' => {
		attach => $ENABLE,
		begin  => 'PERFORM rowlog.set_context(' . join(', ', pairmap { "$a => '$b'" } @CONTEXT) . ');',
	},
);

my (@peers, @release, %left_out);

# Adds the command line's contenders, leaves out what the server cannot run, and says so.
sub find_contenders {
	my ($db) = @_;
	if (my $revision = option('release')) {
		my $version = install_release($revision);
		@release = ("rowlog $version");
		$CONTENDERS{"rowlog $version"} =
			{ install => "CREATE EXTENSION rowlog VERSION '$version' CASCADE", attach => $ENABLE };
		say "- Release: rowlog $version, built from $revision";
	}
	for my $peer (map { read_peer($_) } option('peer')->@*) {
		die "two contenders are named $peer->{name}\n" if $CONTENDERS{ $peer->{name} };
		$CONTENDERS{ $peer->{name} } = $peer;
		push @peers, $peer->{name};
		say "- Peer: $peer->{name} $peer->{version}";
	}
	%left_out = map { $_ => 1 }
		grep { $CONTENDERS{$_}{needs} && $db->query("SELECT EXISTS ($CONTENDERS{$_}{needs})") eq 'f' } keys %CONTENDERS;
	say '- Left out, as this server lacks them: ', join '; ', sort keys %left_out if %left_out;
}

# The names of the earlier release, if any, of every kind of rowlog, and of the other tools.
sub release { @release }
sub rowlogs { ('rowlog', 'rowlog, packed', @release) }
sub peers   { (qw(table_log periods), @peers) }

sub contender {
	my ($name) = @_;
	return { %DEFAULTS, name => $name, $CONTENDERS{$name}->%* };
}

# Those of the named contenders that are chosen and can run.
sub contenders {
	my (@names) = @_;
	return map { contender($_) } grep { !$left_out{$_} && chosen(contender => $_) } @names;
}

# The SQL that makes a contender log a table. Only rowlog takes the arguments.
sub attach {
	my ($contender, $table, $key, $arguments) = @_;
	my $attach = $contender->{attach};
	return $attach->($table, split /, /, $key) if ref $attach;
	return expand($attach, table => $table, arguments => $arguments // '');
}

1;
