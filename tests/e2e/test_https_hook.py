"""`acme.dns_hook`: how it is run, and what happens when it fails."""
import os
import pwd

from harness import needs_root, wait_until
from harness.acme_jws import digest, encode
from harness.acme_site import MINUTE

RECORD = "_acme-challenge.a.test"
WILD = {"names": ["*.a.test"]}


def wait_for_removal(hook):
    wait_until(lambda: not hook.values(), "the records to be removed")


def test_a_record_is_added_before_the_challenge_and_removed_after_it(acme, start_https, new_hook):
    hook = new_hook()
    site = start_https("*.a.test", hook=hook, acme=WILD)
    site.wait_for_certificates()
    wait_for_removal(hook)
    value = encode(digest(acme.orders[0].proof))
    assert hook.calls() == [("add", RECORD, value), ("remove", RECORD, value)]
    assert acme.validations == [("*.a.test", "dns-01", True)]
    assert site.fetch("www.a.test").body == b"hello" and site.stored("*/names/_.a.test.pem").is_file()
    assert site.get(host="www.a.test")["Location"] == f"https://www.a.test:{site.tls_port}/"


def test_a_wildcard_and_its_base_name_take_turns_with_their_record(acme, start_https, new_hook):
    hook = new_hook()
    site = start_https("a.test", "*.a.test", hook=hook, acme=WILD)
    serials = site.wait_for_certificates()
    wait_for_removal(hook)
    assert [call[:2] for call in hook.calls()] == [("add", RECORD), ("remove", RECORD)] * 2
    assert serials["a.test"] != serials["*.a.test"] and len(acme.orders) == 2


@needs_root
def test_the_hook_runs_as_the_user_with_the_environment_and_nothing_else(new_https, new_hook):
    hook = new_hook('[ "$1" = add ] && { id -u; echo "$DNS_TOKEN"; grep SigBlk /proc/self/status; } > seen\n'
                    '[ "$1" = add ] && ls -l /proc/self/fd/ > descriptors')
    site = new_https("a.test", hook=hook, user="daemon").start(env={**os.environ, "DNS_TOKEN": "a token"})
    site.wait_for_certificates()
    uid, token, blocked = (hook.folder / "seen").read_text().splitlines()
    assert (int(uid), token, int(blocked.split()[1], 16)) == (pwd.getpwnam("daemon").pw_uid, "a token", 0)
    inherited = [line for line in (hook.folder / "descriptors").read_text().splitlines()[1:]
                 if int(line.split(" -> ")[0].split()[-1]) > 2 and "-> /proc/" not in line]
    assert not inherited


def test_a_failing_hook_shows_the_end_of_its_output_and_is_tried_again(acme, start_https, new_hook, clock):
    hook = new_hook(r"""if [ "$1" = add ] && [ ! -e mended ]; then
        seq 200000; printf 'the zone \033[2Jis \377locked\n' >&2; exit 3; fi""")
    site = start_https("*.a.test", hook=hook, acme=WILD, clock=clock)
    error = site.wait_for_failure("*.a.test")["error"]
    assert error["type"] == "dns_hook" and "locked" in error["message"] and len(error["message"]) < 5000
    assert "\033" not in site.log() + site.ctl("certificates").stdout and not acme.calls_to("challenge")
    due = site.wait_for_next_attempt("*.a.test", acme.calls[0].time + 50, site.now() + MINUTE + 10)
    (hook.folder / "mended").touch()
    clock.move_to(due)
    assert site.wait_for_certificate("*.a.test") == acme.issued[0].serial


def test_a_failing_hook_leads_to_http_for_an_exact_name(acme, start_https, new_hook):
    start_https("a.test", hook=new_hook("exit 1")).wait_for_certificates()
    assert acme.validations == [("a.test", "http-01", True)]


def test_a_failing_removal_costs_no_certificate(acme, start_https, new_hook):
    hook = new_hook('[ "$1" = remove ] && { echo cannot remove; exit 1; }')
    site = start_https("*.a.test", hook=hook, acme=WILD)
    site.wait_for_certificates()
    site.wait_for_log("cannot remove")
    assert len(acme.orders) == 1


def test_the_record_is_removed_after_a_failed_validation(acme, start_https, new_hook):
    acme.blocked, hook = {"dns-01"}, new_hook()
    site = start_https("*.a.test", hook=hook, acme=WILD)
    assert site.wait_for_failure("*.a.test")["error"]["type"] == "connection"
    wait_for_removal(hook)


def test_a_hook_that_has_gone_is_reported(start_https, new_hook):
    hook = new_hook()
    site = start_https("*.a.test", hook=hook, acme=WILD)
    site.wait_for_certificates()
    wait_for_removal(hook)
    hook.path.unlink()
    result = site.renew("*.a.test", check=False)
    assert result.returncode == 1 and site.entry("*.a.test")["error"]["type"] == "dns_hook"


def test_a_hanging_hook_delays_no_other_name_and_no_quit(start_https, new_hook):
    hook = new_hook('case "$1 $2" in add*slow.test) while [ -e calls ]; do sleep 0.1; done;; esac')
    site = start_https("slow.test", "a.test", hook=hook)
    site.wait_for_certificate("a.test")
    assert site.entry("slow.test")["state"] == "pending"
    assert site.ctl("quit").returncode == 0 and site.wait_exit() == 0


def test_a_process_that_the_hook_leaves_behind_is_not_waited_for(start_https, new_hook):
    site = start_https("*.a.test", hook=new_hook("while [ -e calls ]; do sleep 0.1; done &"), acme=WILD)
    site.wait_for_certificates()
    assert site.fetch("www.a.test").body == b"hello"


def test_sixteen_hooks_run_at_once(acme, start_https, new_hook):
    hook = new_hook()
    hook.hold.touch()
    site = start_https(*(f"n{number}.test" for number in range(20)), hook=hook)
    wait_until(lambda: len(hook.calls()) >= 16, "16 hooks")
    assert site.ctl("certificates").returncode == 0 and len(hook.calls()) == 16
    hook.hold.unlink()
    site.wait_for_certificates()
    assert {kind for _, kind, _ in acme.validations} == {"dns-01"} and len(acme.orders) == 20


def test_a_record_is_removed_even_if_the_daemon_was_killed_meanwhile(acme, start_https, new_hook):
    held, hook = acme.hold("challenge", acts_first=True, times=1), new_hook()
    site = start_https("*.a.test", hook=hook, acme=WILD)
    held.wait()
    site.restart().wait_for_certificates()
    wait_for_removal(hook)
    assert len(acme.orders) == 1


def test_a_record_whose_removal_failed_is_removed_at_the_next_start(start_https, new_hook):
    hook = new_hook('if [ "$1" = remove ] && [ ! -e once ]; then : > once; exit 1; fi')
    site = start_https("a.test", hook=hook)
    site.wait_for_certificate("a.test")
    site.wait_for_log("dns_hook remove")
    assert hook.values()
    site.restart()
    wait_until(lambda: not hook.values(), "the record to go")
