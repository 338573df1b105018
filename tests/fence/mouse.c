/* mouse: plugs one in, and moves it in short strokes at 125 reports a second. */
#include <fcntl.h>
#include <linux/uinput.h>
#include <unistd.h>

#include "workload.h"

#define STROKES 8
#define REPORTS 20
#define REPORT_MS 8
/* For udev and the compositor to take it up. */
#define PLUG_MS 1500

static int plug_in(void)
{
	struct uinput_setup setup = { .id.bustype = BUS_USB, .name = "mouse" };
	int fd = (int)must(open("/dev/uinput", O_WRONLY), "/dev/uinput: modprobe uinput");

	MUST_IOCTL(fd, UI_SET_EVBIT, EV_KEY);
	MUST_IOCTL(fd, UI_SET_KEYBIT, BTN_LEFT);
	MUST_IOCTL(fd, UI_SET_EVBIT, EV_REL);
	MUST_IOCTL(fd, UI_SET_RELBIT, REL_X);
	MUST_IOCTL(fd, UI_SET_RELBIT, REL_Y);
	MUST_IOCTL(fd, UI_DEV_SETUP, &setup);
	MUST_IOCTL(fd, UI_DEV_CREATE, 0);
	sleep_ms(PLUG_MS);
	return fd;
}

int main(void)
{
	int fd;

	refuse_outside_guest();
	fd = plug_in();
	for (int stroke = 0; stroke < STROKES; stroke++) {
		const struct input_event report[] = {
			{ .type = EV_REL, .code = REL_X, .value = stroke % 2 ? 4 : -4 },
			{ .type = EV_SYN, .code = SYN_REPORT },
		};

		for (int i = 0; i < REPORTS; i++) {
			must(write(fd, report, sizeof(report)), "write");
			sleep_ms(REPORT_MS);
		}
		sleep_ms(30 + stroke * 10);
	}
	return 0;
}
