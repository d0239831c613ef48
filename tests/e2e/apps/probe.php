<?php
// Reports how it was run, or does what the query's `do` says. probe.py does much the same for uWSGI.
function wait_for_release(string $folder): void {
    $mark = "$folder/held-" . getmypid();
    touch($mark);
    // The mark goes when the test ends, and other tests share this process.
    for ($turn = 0; $turn < 6000 && file_exists($mark) && !file_exists("$folder/release"); ++$turn) {
        usleep(10000);
    }
}

switch ($_GET['do'] ?? '') {
case 'echo':
    $input = fopen('php://input', 'rb');
    while (!feof($input)) {
        echo fread($input, 65536);
    }
    exit;
case 'reply':
    foreach ($_GET as $name => $value) {
        if (preg_match('/^[A-Z]/', $name)) {
            header("$name: $value");
        }
    }
    http_response_code((int) ($_GET['status'] ?? 200));
    header('Content-Length: 5');
    exit('reply');
case 'stream':
    header('X-Accel-Buffering: no');
    header('Content-Length: 10');
    echo 'first';
    flush();
    wait_for_release($_GET['folder']);
    exit('later');
case 'finish':
    echo 'finished';
    fastcgi_finish_request();
    wait_for_release($_GET['folder']);
    exit;
case 'hold':
    wait_for_release($_GET['folder']);
    break;
case 'log':
    error_log($_GET['text']);
    break;
}

$body = file_get_contents('php://input');
header('Content-Type: application/json');
header('X-Probe: php');
echo json_encode([
    'file' => get_included_files()[0],
    'variables' => $_SERVER,
    'pid' => getmypid(),
    'size' => strlen($body),
    'sha256' => hash('sha256', $body),
    'form' => (object) $_POST,
    'cookies' => (object) $_COOKIE,
    'uploads' => (object) array_map(fn($upload) => hash_file('sha256', $upload['tmp_name']), $_FILES),
], JSON_INVALID_UTF8_SUBSTITUTE);
