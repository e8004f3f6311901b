//! Secrets that are recognised by their position in a command, header or file format, such as the
//! argument of `mysql -p`.

use std::ops::Range;

use regex::bytes::Regex;

use super::marker::{CREDENTIAL, Secret};
use super::value::Confidence::{self, Certain, Likely, Possible};

/// A shell word, captured with its quotes.
const ARGUMENT: &str = r#"(\\?"[^"\n]*"|'[^'\n]*'|[^\s"'`\\;]+)"#;
/// Further words of the same command.
const GAP: &str = r"(?:\s(?:[^\n|;&]|[;&][^\s&]|\\\r?\n)*?)?\s";

pub struct Context {
    pub kind: &'static str,
    /// The pattern runs on each line that has one of these, in any case.
    pub keywords: &'static [&'static str],
    /// The pattern runs only if the line also contains this. It rules out most lines cheaply.
    pub must_contain: &'static str,
    /// Captures the secret. `<arg>` stands for [`ARGUMENT`] and `<gap>` for [`GAP`].
    pattern: &'static str,
    confidence: Confidence,
    /// For the tests: a sample with its secret in `«»`, and a look-alike that must not be masked.
    #[cfg_attr(not(test), expect(dead_code))]
    pub examples: [&'static str; 2],
}

impl Context {
    pub fn pattern(&self) -> String {
        self.pattern.replace("<arg>", ARGUMENT).replace("<gap>", GAP)
    }

    pub fn find(
        &self,
        regex: &Regex,
        text: &str,
        line: Range<usize>,
    ) -> impl Iterator<Item = Secret> {
        regex.captures_iter(&text.as_bytes()[line.clone()]).filter_map(move |groups| {
            let group = groups.iter().skip(1).flatten().next()?;
            let word = text.get(line.start + group.start()..line.start + group.end())?;
            let opened = word.trim_start_matches(['\\', '"', '\'']);
            let value = opened.trim_end_matches(['\\', '"', '\'']);
            let start = line.start + group.end() - opened.len();
            let is_flag = word.starts_with("--") || word.starts_with('-') && word.len() <= 3;
            let is_secret = !is_flag && self.confidence.accepts(value);
            is_secret.then(|| Secret { span: start..start + value.len(), kind: self.kind })
        })
    }
}

const fn context(
    keywords: &'static [&'static str],
    must_contain: &'static str,
    pattern: &'static str,
    confidence: Confidence,
    examples: [&'static str; 2],
) -> Context {
    Context { kind: CREDENTIAL, keywords, must_contain, pattern, confidence, examples }
}

const fn of_kind(kind: &'static str, context: Context) -> Context {
    Context { kind, ..context }
}

#[rustfmt::skip]
pub const CONTEXTS: &[Context] = &[
    // Headers
    of_kind("bearer-token", context(&["bearer "], "", r"(?:earer|EARER) +([\w.~+/|:-]{7,}[\w/+]=*)", Likely,
        ["Authorization: Bearer «{alnum:40}»", "use Bearer authentication"])),
    context(&["authorization"], " ", r#"(?:uthorization|UTHORIZATION)[\\"'\] ]*[:=,][ \\"'`]*[A-Za-z-]+ +(?:token=[\\"]*)?([\w.~+/:-]{8,}=*)(?:[^\w(=.~+/:-]|$)"#, Likely,
        ["Authorization: Basic «{base64:26}==»", "Authorization: Basic credentials"]),
    context(&["cookies={", "cookies = {"], "", r#"cookies ?= ?\{["'][\w.-]+["']: ("[^"\n]*"|'[^'\n]*')"#, Possible,
        ["get(url, cookies={'sid': '«{alnum:24}»'})", "get(url, cookies={'theme': 'dark'})"]),
    context(&["_session="], "", r"_session=([\w%+/=.-]{24,})", Possible,
        ["_shop_session=«{hex:32}»", "tmux_session=build-and-test-everything"]),
    context(&["basic "], "", r"\bBasic ([A-Za-z0-9+/]{20,}=*)", Possible,
        ["auth_header = 'Basic «{base64:32}»'", "Basic HTTPAuthenticationHandler"]),

    // URLs and connection strings
    context(&["sig=", "signature=", "?code=", "&code=", "?key=", "&key=", "sessionid="], "", r"(?i)[?&;](?:sig|(?:x-amz-|x-goog-|oauth_)?signature|code|key|sessionid)=([\w%+/=.~-]{16,})", Possible,
        ["https://a.example.com/b?sv=2024&sig=«{alnum:43}%3D»&sp=r", "https://example.com/?sig=short&code=authorization_code"]),
    of_kind("webhook", context(&["hooks.slack.com/"], "", r"hooks\.slack\.com/\w+/(?:[A-Z0-9]+/){1,3}(\w{16,})", Certain,
        ["https://hooks.slack.com/services/T{upper:8}/B{upper:8}/«{alnum:24}»", "https://hooks.slack.com/services/T000/B000/XXXXXXXXXXXXXXXXXXXXXXXX"])),
    of_kind("webhook", context(&["/api/webhooks/"], "discord", r"/api/webhooks/\d+/([\w-]{30,})", Likely,
        ["https://discord.com/api/webhooks/{digits:18}/«{url:68}»", "https://discord.com/api/webhooks/123/token"])),
    of_kind("webhook", context(&["IncomingWebhook/"], "", r"IncomingWebhook/([\w/-]{32,})", Likely,
        ["https://a.webhook.office.com/webhookb2/a@b/IncomingWebhook/«{hex:32}/{hex:32}»", "src/IncomingWebhook/index.ts"])),
    of_kind("webhook", context(&["hooks.zapier.com/", "/with/key/", "/bot/v2/hook/", "hc-ping.com/"], "", r"(?:/hooks/catch/\d+|/with/key|/bot/v2/hook|hc-ping\.com)/([\w-]{6,})", Likely,
        ["https://maker.ifttt.com/trigger/a/with/key/«{alnum:22}»", "https://maker.ifttt.com/trigger/a/with/key/webhooks_key"])),
    of_kind("telegram-token", context(&[":AA"], ":AA", r"\d{6}:(AA[\w-]{30,})", Likely,
        ["https://api.telegram.org/bot{digits:10}:«AA{url:33}»/getMe", "00:1B:44:11:AA:B7"])),
    of_kind("url-credentials", context(&["@tcp(", "@unix("], "", r#"[\w.-]:([^\s"'`]+)@(?:tcp|unix)\("#, Certain,
        ["app:«{alnum:12}»@tcp(db:3306)/shop", "%s:%s@tcp(%s)/shop"])),
    of_kind("url-credentials", context(&["jdbc:oracle:", "sqlplus ", "expdp ", "impdp "], "/", r#"(?:jdbc:oracle:\w+:|(?:sqlplus|expdp|impdp)(?: -\w+)* )\w+/([^\s@]+)"#, Certain,
        ["jdbc:oracle:thin:app/«{alnum:12}»@db:1521/shop", "sqlplus / as sysdba"])),

    // Keys that have a fixed string in the middle instead of a prefix
    of_kind("azure-key", context(&["7Q~", "8Q~"], "Q~", r"([\w~.-]{3}[78]Q~[\w~.-]{31,})", Likely,
        ["«{alnum:3}8Q~{alnum:34}»", "PROGRA8Q~1"])),
    of_kind("azure-key", context(&["JQQJ99"], "", r"([A-Za-z0-9+/]{32,}JQQJ99[A-Za-z0-9+/]{16,}=*)", Likely,
        ["«{alnum:52}JQQJ99{alnum:26}»", "JQQJ99 marks them"])),
    of_kind("terraform-token", context(&[".atlasv1."], "", r"(\w{14}\.atlasv1\.[\w=-]{40,})", Likely,
        ["«{alnum:14}.atlasv1.{alnum:67}»", "api.atlasv1.client"])),
    of_kind("provider-token", context(&["_mmk"], "", r"\b([A-Za-z0-9]{6}_[A-Za-z0-9]{29}_mmk)\b", Likely,
        ["«{alnum:6}_{alnum:29}_mmk»", "load_mmk"])),
    of_kind("provider-token", context(&[".acc_", ".acc-"], "", r"\b((?:sc|ext|scauth|authress)_\w{5,30}\.\w{4,6}\.acc[_-][\w-]{10,32}\.[\w+/=-]{30,})", Likely,
        ["«sc_{alnum:20}.{alnum:4}.acc_{alnum:12}.{base64:64}»", "sc_model.train.acc_history"])),
    of_kind("mailchimp-key", context(&["-us1", "-us2", "-us3", "-us4", "-us5", "-us6", "-us7", "-us8", "-us9"], "", r"\b([0-9a-f]{32}-us\d\d?)\b", Likely,
        ["«{hex:32}-us14»", "cluster-us1"])),

    // Files and SQL
    context(&[":5432:", ":5433:", ":6432:", ":*:"], "", r#"[\w*]:(?:\d{4}|\*):[\w*-]+:[\w.@-]+:([^\s"']+)"#, Certain,
        ["db.example.com:5432:shop:app:«{alnum:12}»", "docker run -p 127.0.0.1:5432:5432 postgres"]),
    context(&["identified "], "", r#"(?:IDENTIFIED|(?i:(?:^\s*|(?:(?:create|alter) (?:user|role)|grant) [^;\n]*|@\S+ )identified))(?i: (?:with \w+ )?(?:by|as) (?:password )?)('[^'\n]*'|"[^"\n]*")|IDENTIFIED BY (\w*\d[\w$#]*)(?:;|$| [A-Z])"#, Certain,
        ["CREATE USER app IDENTIFIED BY '«{lower:9}»';", "a row is identified by 'email'"]),
    context(&["password '", "password('", "password E'"], "", r"(?:PASSWORD|(?i:(?:with|encrypted|login|(?:user|role) \S+) password))[ (]E?('[^'\n]*')", Certain,
        ["ALTER ROLE app WITH PASSWORD '«{lower:9}»';", "ALTER ROLE app WITH PASSWORD '${DB_PASSWORD}';"]),
    context(&["auth=(", "BasicAuth(", "DigestAuth(", "Credential(", ".login(", "basic_auth("], ",", r#"(?:auth=|Auth|Credential|login|basic_auth)\([^,()\n]+, *(?:Some\()?("[^"\n]*"|'[^'\n]*')\)"#, Certain,
        ["requests.get(url, auth=('app', '«{alnum:12}»'))", "requests.get(url, auth=(user, password))"]),
    context(&["password:-", "secret:-", "token:-", "key:-", "pass:-"], "${", r"(?:PASSWORD|SECRET|TOKEN|API_KEY|PASS):-([^}$\s]+)\}", Certain,
        ["${DB_PASSWORD:-«{alnum:12}»}", "${DB_PASSWORD:-}"]),
    context(&["bundle_"], "__", r#"\bBUNDLE_\w+__[A-Z]+/?["']?(?:=|: )["']?(\w[^\s"'`\\]*)"#, Likely,
        ["BUNDLE_GEMS__EXAMPLE__COM: \"«{hex:8}:{hex:8}»\"", "BUNDLE_BUILD__PG: \"--with-pg-config=pg_config16\""]),
    context(&["sonar.login", "sonar_login", "sonar-login"], "", r#"(?i)sonar[._-]login["']? ?(?:[?:]?=|:) ?["']?([\w-]{16,})"#, Likely,
        ["mvn sonar:sonar -Dsonar.login=«{hex:40}»", "mvn sonar:sonar -Dsonar.login=$SONAR_TOKEN"]),

    // Command lines
    context(&["bundle config "], "", r"bundle config (?:set )?(?:--\w+ )*(?:https?://\S+|[\w.-]+\.(?:com|org|net|io|dev|co|pro)) <arg>", Likely,
        ["bundle config set --global gems.example.com «app:{alnum:16}»", "bundle config set build.pg --with-pg-config=pg_config16"]),
    context(&["curl"], " -", r#"curl(?:\.exe)?<gap>(?:-[a-zA-Z]*[uU] ?|--(?:proxy-)?user[ =])(?:"[^\s:"]*:([^"\n]+)|'[^\s:']*:([^'\n]+)|[^\s:]*:([^\s"'`]+))"#, Certain,
        ["curl -s \\\n  -u deploy:«{alnum:14}» https://example.com", "curl -u deploy https://example.com"]),
    context(&["curl"], " -u", r#"curl<gap>-u ["']?([\w-]{16,}):"#, Possible,
        ["curl -u «{alnum:32}»: https://example.com", "curl -u continuous-integration:$PASSWORD"]),
    context(&["curl"], " -", r#"curl<gap>(?:-b|--cookie) ["']?[\w.-]+=([^"'\n ]+(?: [\w.-]+=[^"'\n ]+)*)"#, Likely,
        ["curl -b 'sid=«{alnum:24}»' https://example.com", "curl -b cookies.txt https://example.com"]),
    context(&["http ", "https "], " -a ", r#"\bhttps?<gap>-a [^\s:]+:<arg>"#, Certain,
        ["http -a app:«{alnum:12}» example.com", "http -a app example.com"]),
    context(&["mysql", "mariadb", "7z ", "7za ", "rar "], " -p", r"\b(?:mysql[a-z]*|mariadb[a-z-]*|7za?|(?:un)?rar)<gap>-p<arg>", Certain,
        ["mysqldump -u root -p«{lower:9}» shop", "mysql -u root -p shop"]),
    context(&["sshpass"], " -p", r"sshpass -p ?<arg>", Certain,
        ["sshpass -p '«{lower:9}»' ssh -p 2222 host", "sshpass -e ssh -p 2222 host"]),
    context(&[" login "], " -p", r"\b(?:docker|podman|buildah|skopeo|nerdctl|oras|registry|oc|az|cf|acr|fly|crane) login<gap>-p[ =]<arg>", Certain,
        ["docker login -u app -p «{alnum:12}» example.com", "docker login -u app -p $PASSWORD"]),
    context(&["mongo", "cqlsh", "influx", "twine ", "cypher-shell"], " -p", r"(?:mongo[a-z]*|cqlsh|influx|twine|cypher-shell)<gap>(?:-u|--username)<gap>-p <arg>", Certain,
        ["mongosh -u app -p «{alnum:12}» shop", "docker run --name mongo -p 27017:27017 mongo"]),
    context(&["redis-cli", "valkey-cli"], "", r"-cli<gap>(?:-a|AUTH|auth) <arg>", Certain,
        ["redis-cli -h cache -a «{alnum:12}» ping", "redis-cli -h cache ping"]),
    context(&["sqlcmd", "bcp ", "mosquitto_", "ipmitool", "zip "], " -P", r"(?:sqlcmd|bcp|mosquitto_.ub|ipmitool|zip)<gap>-P ?<arg>", Certain,
        ["sqlcmd -S db -U sa -P «{alnum:12}»", "sqlcmd -S db -U sa -P $PASSWORD"]),
    context(&["ldap", "-generic-password", "-internet-password"], " -w", r"(?:ldap[a-z]+|add-\w+-password)<gap>-w ?<arg>", Certain,
        ["ldapsearch -x -w «{alnum:12}» uid=app", "ldapsearch -x -W uid=app"]),
    context(&["smbclient", "rpcclient", "lftp "], " -", r#"(?:client|lftp)<gap>-[uU] ?["']?[^\s%,]+[%,]<arg>"#, Certain,
        ["smbclient //host/share -U app%«{alnum:12}»", "smbclient //host/share -U app"]),
    context(&["pass:"], " -pass", r#" -pass(?:in|out|word)? ["']?pass:<arg>"#, Certain,
        ["openssl rsa -passin pass:«{lower:9}» -in a.pem", "openssl rsa -passin env:KEY_PASSWORD"]),
    context(&["openssl "], " -", r"openssl (?:enc|aes\S+)<gap>-[kK] <arg>", Certain,
        ["openssl enc -aes-256-cbc -k «{alnum:12}»", "openssl enc -aes-256-cbc -kfile secret"]),
    context(&["ssh-keygen"], " -N", r"ssh-keygen<gap>-N <arg>", Certain,
        ["ssh-keygen -t ed25519 -N '«{alnum:12}»'", "ssh-keygen -t ed25519 -N ''"]),
    context(&["htpasswd "], " -", r"htpasswd (?:-\w+ )*(?:-(?:\w*n\w*b|\w*b\w*n)\w*|-\w*b\w* (?:-\w+ )*[^\s-]\S*) [^\s-]\S* <arg>", Certain,
        ["htpasswd -bc .htpasswd app «{alnum:12}»", "htpasswd -c .htpasswd app"]),
    context(&["rabbitmqctl "], "", r"(?:add_user|change_password) \S+ <arg>", Certain,
        ["rabbitmqctl add_user app «{alnum:12}»", "rabbitmqctl list_users"]),
    context(&["sudo -S", "-stdin", "--with-token", "kinit"], "|", r"(?:echo|printf)(?: -\w+| '%s\S*')? <arg> *\| *(?:sudo -S|kinit|[^|\n]*--(?:password-stdin|with-token))", Certain,
        ["echo «{lower:9}» | sudo -S make install", "echo $PASSWORD | sudo -S make install"]),
    context(&["chpasswd"], ":", r#"echo ["']?[\w.-]+:([^\s"']+)["']? *\|[^|\n]*chpasswd"#, Certain,
        ["echo 'app:«{lower:9}»' | sudo chpasswd", "echo \"app:$PASSWORD\" | chpasswd"]),
    context(&["-SecureString "], "", r"(?i)ConvertTo-SecureString (?:-String |-AsPlainText |-Force )*(\x22[^\x22\n]*\x22|'[^'\n]*')", Certain,
        ["ConvertTo-SecureString '«{alnum:12}»' -AsPlainText", "ConvertTo-SecureString $plain -AsPlainText"]),
    context(&["secret set ", "put-secret-value", "secrets set "], " -", r"(?:secrets? set|put-secret-value)<gap>(?:-b|--body|--value)[ =]<arg>", Certain,
        ["gh secret set DEPLOY --body «{alnum:20}»", "gh secret set DEPLOY --body \"$DEPLOY\""]),
    context(&["vault login ", "operator unseal ", "add-authtoken "], "", r"(?:vault login|operator unseal|add-authtoken) ([\w.+/-]{16,}=*)", Possible,
        ["vault operator unseal «{base64:44}»", "vault login -method=oidc"]),
    context(&["net use"], "", r"net (?:user [^\s/]+|use<gap>/user:\S+) <arg>", Likely,
        ["net user app «{alnum:12}7» /add", "net user app /delete"]),
];
