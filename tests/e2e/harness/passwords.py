"""htpasswd files, and the field that logs in to them."""
import base64

PASSWORD = "pass:wörd"
# Each is of PASSWORD, as htpasswd or mkpasswd writes it.
HASHES = {
    "bcrypt": "$2y$04$7GCp7LN2yg2YoacqSQYTI.zi5wqg5f8Rk/w4mNfVvbfIFZBDDusOa",
    "yescrypt": "$y$j7T$F5Jx5fExrKuPp53xLKQ..1$ssyeAse4OffkB.VX4c16PMM74zRuLdJFD6ExGLdoyGA",
    "sha256": "$5$ao4tDWJ3yXFf8tte$i3xInWKmMB3jiYJ6NERQhVzS1Xh5Fk7eB65yZnB6ZlD",
    "sha512": "$6$rounds=1000$YaN4FvW23LtLnSIT$AZYHS0e3C4GApQUiy3FBvaTTfUmy"
              "SmijNYz71UybHjChTVF/f.oY.aMONOzw2r2.QPIvBp8U2KewUIgjN.rd6/",
    "apr1": "$apr1$.yrXR3jK$emIwAu1k7pHUveIKRl05c0",
    "md5": "$1$saltsalt$IBfc389l5IEXXdiwdjgB0/",
    "sha1": "{SHA}NMfTLf4kql4x98PMVl16orqGin0=",
    "des": "gwigqtFwwFLkI",
}
# bcrypt at a cost of 11, which takes about 0.1 s.
SLOW_HASH = "$2y$11$7BYXhUmshz/Gw81YV6s5s.v6A3ddRv.07lAU5ywvDlWE4Vato/QNK"


def login(user, password=PASSWORD):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def write_users(path, **hashes):
    path.write_text("".join(f"{user}:{text}\n" for user, text in hashes.items()))
    return str(path)
