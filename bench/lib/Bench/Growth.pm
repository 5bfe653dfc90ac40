# Logs of awkward shapes: ten times the work may take at most fifteen times as long.
package Bench::Growth;
use v5.26;
use warnings;

use Bench::Options qw(scaled rounds);
use Bench::Query qw(two_sizes growth picked);
use Bench::Server qw(new_database);

my $START       = '(SELECT at FROM start)';
my $TRANSACTION = '(SELECT max(transaction_id) FROM rowlog)';

my %QUERIES = (
	'as_of, whole table'  => { sql => "SELECT * FROM rowlog.as_of(NULL::t, $START)" },
	'as_of, one row'      => { sql => "SELECT * FROM rowlog.as_of(NULL::t, $START, 0)" },
	'history'             => { sql => q{SELECT id FROM rowlog.history('t', 0)} },
	'transaction_details' => { sql => 'TABLE transaction_details' },
	'revert'  => { sql => "SELECT * FROM rowlog.revert(transaction_id => $TRANSACTION)", changes => 1 },
	'erase'   => { sql => q{SELECT rowlog.erase('t', 0)},                                changes => 1 },
	'disable' => { sql => q{SELECT rowlog.disable('t')},                                 changes => 1 },
	'erase, a call for each' => { sql => q{SELECT rowlog.erase('t', id) FROM t}, changes => 1 },
);
my @OF_ONE_ROW = ('as_of, whole table', 'as_of, one row', qw(history transaction_details revert erase));

# Each is a file in bench/sql, the smaller of its two sizes, what that counts, and its queries.
my @SHAPES = (
	[growth_passes       => 10,     'passes over 500 rows in a transaction', 'transaction_details'],
	[growth_large_value  => 10,     'versions of a 1 MB value',              @OF_ONE_ROW],
	[growth_one_row      => 10_000, 'updates of one row',                    @OF_ONE_ROW],
	[growth_key_changes  => 5_000,  'changes of one key',                    @OF_ONE_ROW],
	[growth_transactions => 1_000,  'transactions with one stamp', 'as_of, whole table', 'transaction_details'],
	[growth_rows         => 100,    'rows',                        'erase, a call for each'],
	[growth_partitions   => 200,    'partitions',                  'disable', 'history'],
);

# Look-ups beside a row with a long past. The second reads up to two ranges of the BRIN index, so its
# pages are bounded but vary with where the log ends.
my @BESIDE_HOT_ROW = (
	{
		name => 'history of the same key in another table, beside a hot row',
		sql  => q{SELECT * FROM rowlog.history('other', 0)},
		goal => 'at most 1.5',
	},
	{
		name => 'transaction_details, latest 50, beside a hot row',
		sql  => 'SELECT * FROM transaction_details ORDER BY id DESC LIMIT 50',
	},
);

sub measure {
	my ($file, $count, $what, $figure, @all) = @_;
	my @queries = picked(@all) or return;
	my $db      = new_database($file, 'rowlog');
	my $sizes   = two_sizes($db, $file, count => scaled($count));
	growth($db, "$sizes $what", rounds(3), $figure, @queries);
}

sub run {
	say "\n## Growth";
	for my $shape (@SHAPES) {
		my ($file, $count, $what, @names) = @$shape;
		measure($file, $count, $what, 'time',
			map { +{ $QUERIES{$_}->%*, name => "$_, $what", goal => 'at most 15' } } @names);
	}
	measure(growth_hot_row => 20_000, 'transactions on one row', 'pages', @BESIDE_HOT_ROW);
}

1;
