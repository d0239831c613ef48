"""Request fields like a browser's, since a bare request hides the cost of parsing."""

FIELDS = (
    "User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0",
    "Accept: text/html,application/xhtml+xml,*/*;q=0.8",
    "Accept-Encoding: gzip, deflate, br, zstd",
    "Accept-Language: en-US,en;q=0.9",
    "Referer: https://www.example.com/articles/",
    "Cookie: session=c41d8a07e6b34f52a9d0713be85c26f4; lang=en",
)
# An API key, and a login as ann with the password that LOGIN has the bcrypt hash of.
CREDENTIALS = ("X-API-Key: 3f8a1c6e9b2d4075", "Authorization: Basic YW5uOnNlY3JldA==")
LOGIN = "ann:$2y$10$eqUA/pul0EH7qzVeFja7pub0jJ4T8QVCvEHXUgsvMOmiYHArn5ADm"
FIELD_OPTIONS = tuple(f"--header={field}" for field in FIELDS)  # for wrk and h2load alike
