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

done_testing();
