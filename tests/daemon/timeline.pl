# timeline.pl NAME COUNT: signals that many fences on a sw_sync timeline of that name.
use strict;
use POSIX ();

-e "/etc/hyptraced-test-guest" or die "this runs only in the test guest\n";
my ($name, $count) = @ARGV;
my ($create_fence, $increment) = (0xc0285700, 0x40045701);

# A timeline is named after the thread that opens it.
open(my $comm, ">", "/proc/self/comm") or die $!;
syswrite($comm, $name);
open(my $timeline, "+<", "/sys/kernel/debug/sync/sw_sync") or die $!;
for my $value (1 .. $count) {
	my ($fence, $step) = (pack("L Z32 l", $value, "", 0), pack("L", 1));

	ioctl($timeline, $create_fence, $fence) && ioctl($timeline, $increment, $step) or die $!;
	POSIX::close(unpack("x36 l", $fence));
}
