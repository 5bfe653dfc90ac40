# pg_upgrade keeps every entry, view, option, answer and seal.
use strict;
use warnings;

use File::Basename;
use PostgreSQL::Test::Utils;
use Rowlog::Archive;
use Rowlog::Evidence;
use Rowlog::Test;
use Test::More;

my ($old_bin, $new_bin) = @ENV{qw(ROWLOG_OLD_BINDIR ROWLOG_NEW_BINDIR)};
plan skip_all => 'needs two PostgreSQL versions: run it under scripts/with-upgrade' unless $old_bin && $new_bin;

my $old = new_server('old', install_path => dirname($old_bin), extra => ['--data-checksums']);
my $new = new_server('new', install_path => dirname($new_bin), extra => ['--data-checksums']);
cmp_ok($new->pg_version, '>', $old->pg_version, 'the versions differ');

$old->start;
my $times = fill_archive($old);
my $digest = $old->safe_psql('shop', 'SELECT rowlog.seal()');
my $packed = 'SELECT count(*), sum(length(data_new::text)) FROM packed';
$old->safe_psql('shop', $_)
  for q{SELECT rowlog.create_log('packed', packed => true); CREATE TABLE bulk (id integer PRIMARY KEY)},
  q{SELECT rowlog.enable('bulk', 'rowlog=>packed'); INSERT INTO bulk SELECT generate_series(1, 1000)};
my $packed_entries = $old->safe_psql('shop', $packed);
my $expected = answers($old, 'shop', $times);
$old->stop;

# pg_upgrade writes into the current folder.
chdir $PostgreSQL::Test::Utils::tmp_check or die "cannot enter tmp_check: $!";
command_ok(
	[   "$new_bin/pg_upgrade", '--no-sync', '-s', $new->host,
		'-b', $old_bin, '-d', $old->data_dir, '-p', $old->port,
		'-B', $new_bin, '-D', $new->data_dir, '-P', $new->port
	],
	'pg_upgrade');

$new->start;
answers_ok($new, 'shop', $times, $expected);
logging_goes_on_ok($new, 'shop');
whole_ok($new, 'shop', $_, 'the seals hold') for $digest, $new->safe_psql('shop', 'SELECT rowlog.seal()');

is($new->safe_psql('shop', $packed), $packed_entries, 'a packed log has its entries');
is( $new->safe_psql(
		'shop', q{ALTER TABLE rowlog RENAME TO trail; ALTER TABLE packed RENAME TO dense;
		          SELECT count(*) FROM pg_class WHERE relname IN ('trail_seals', 'trail_receipts', 'dense_packs')}),
	3, 'side tables still follow their log');

done_testing();
