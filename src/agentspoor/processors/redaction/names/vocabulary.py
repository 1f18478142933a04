"""The words whose part in or around a name no list states. All are folded: lower case, no accents."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PARTICLES = _words("""
    van de der den ter ten te het 't in op aan v.d. vd v/d von zu zur vom du des del della di da das dos do
    la le el al ben bin ibn bint ait ould abu
""")
# These are a particle only before another one: "in 't Veld", "op den Berg", but not "Anna in Utrecht".
LEADING_PARTICLES = _words("in op aan")
# These are a particle only after another one: "van het Hof".
TRAILING_PARTICLES = _words("het")
ONE_LETTER_WORDS = _words("a i u")

TITLES = _words("""
    mr mrs ms miss mx dr prof professor doctor sir madam dame lady lord president senator governor mayor
    judge justice rev reverend pastor rabbi imam sheikh captain capt sergeant sgt lieutenant lt colonel col
    officer detective minister secretary chancellor congressman congresswoman ambassador uncle aunt auntie
    meneer mijnheer menheer mevrouw mevr mw dhr heer juffrouw mejuffrouw mej juf meester dokter drs ir
    dominee ds pastoor oom ome tante opa oma buurman buurvrouw familie fam vorst vorstin graaf gravin freule
    mister baron barones jonkheer majoor kapitein kolonel prophet mme mademoiselle monsieur herr frau senor
    senora signor signora
""")

FUNCTION_WORDS = _words("""
    a about after all also am an and any are as at be because been before but by can could did do does for
    from had has have he hello her here hey hi him his how i if in into is it its just let me my no not now
    of oh ok okay on or our out please she should so sorry sure than thank thanks that the their them then
    there these they this those to too up us very was we well were what when where which while who why with
    would yes yet you your dear best regards cheers again via per etc re fw fwd cc pm none null true false
    aan al alle alleen als bij daar dat de deze die dit doch door dus een en er geen haar had heb heeft hem
    het hier hij hoe hoi hallo hun ie ik in ja je jij jouw jullie kan maar me men met mij mijn na naar nee
    neen niet nog nou nu of om ons onze ook op over te toch toen tot u uit uw van veel voor waar want wat
    wel wie wij zal ze zelf zich zij zijn zo zoo zou beste geachte groet groeten groetjes mvg gr grt bedankt
    dank graag alvast weer even hoor trouwens namelijk ach och gij ge der den des ter ten st ave apt ct blvd
    ste ltd inc llc ene ipv im ive dont cant dob zip zipcode id email str string required optional unknown
    nan undefined klantenservice helpdesk chatbot admin
    bonjour hola ciao namaste merci gracias danke aloha howdy hiya heya
""")

CALENDAR = _words("""
    january february march april may june july august september october november december jan feb mar apr
    jun jul aug sep sept oct nov dec monday tuesday wednesday thursday friday saturday sunday mon tue tues
    wed thu thur thurs fri sat sun christmas easter
""")

# Dutch first names that are also everyday words, but not frequent enough for their frequency to show it.
DUTCH_NAMES_AND_WORDS = _words(
    "toon lot lente job wolf vlinder rein mees fee lotus jet puck kick keet mare lux reed ernst"
)

# A chat greets these as it greets people, so no cue makes one of them a person. A surname does.
ASSISTANTS = _words("""
    claude gemini gemma llama mistral mixtral qwen grok kimi sonnet opus haiku bard alexa siri cortana
    copilot codex titan phi falcon hermes vicuna orca whisper sora ollama anthropic cohere deepseek god
    allah
""")
# First names that are products as often: they need a cue or a surname.
NAMES_AND_THINGS = _words("""
    claude gemma kimi alexa siri sora ruby ada pascal travis hudson jackson cassandra aurora athena nova
    devin mercedes zara violet
""")
# Products, firms and the like that the lists take for people, or do not know.
THINGS = ASSISTANTS | _words("""
    python java perl haskell erlang elixir kotlin scala lua swift dart django flask jinja sphinx pandas
    numpy scipy sympy matplotlib pytest pip makefile celery jenkins maven gradle kafka redis mongo postgres
    jekyll gatsby selenium jira kibana grafana loki jaeger prometheus apache tomcat debian ubuntu fedora
    darwin linux unix docker helm argo conda anaconda jupyter mockito joda guava lombok jest mocha karma
    babel vue svelte deno node singleton kubernetes terraform ansible nginx pydantic presidio langfuse
    splunk traefik dependabot istio karpenter sonarqube pagerduty opsgenie dynatrace zabbix nagios proxmox
    datadog zendesk shopify twilio okta vercel supabase prisma afterpay unicode boolean json yaml lorem
    ipsum foo bar baz todo min delta sigma alpha beta gamma lambda theta omega tesla ford toyota visa
    mastercard amex maestro paypal klarna stripe mollie adyen zelle venmo ikea philips bosch miele siemens
    dyson sony dell nike adidas hilton marriott bloomberg netscape laguardia heathrow lexus exxon tikkie
    ideal bancontact riverty bunq knab rabobank rabo triodos ziggo odido vodafone simyo lebara telenet
    proximus coolblue bol wehkamp zalando hema jumbo lidl aldi kruidvat etos blokker praxis karwei picnic
    marktplaats thuisbezorgd bpost eneco essent vattenfall greenchoice liander stedin enexis vitens achmea
    interpolis menzis univé ohra transavia schiphol digid belastingdienst videoland whatsapp engeland
    citrix entra intune sharepoint onedrive gmail icloud salesforce servicenow workday topdesk afas nmbrs
    magister somtoday bitwarden lastpass keepass keycloak 1password office office365 o365 m365 exchange
    outlook teams exact sap ios macos auth0 black
    white brown green gray grey blue red gold silver navy azure ivory indigo
""")

THINGS_NAMED_AFTER_PEOPLE = frozenset({
    "albert heijn", "calvin klein", "charles de gaulle", "charles schwab", "fannie mae", "freddie mac",
    "hugo boss", "john lewis", "roth ira",
    "leen bakker", "louis vuitton", "michael kors", "monte carlo", "morgan stanley", "ralph lauren",
    "rio de janeiro", "tommy hilfiger", "wells fargo",
})  # fmt: skip

# A run of capitalised words that has one of these after its first word is a place, a firm or a thing.
THING_ENDINGS = _words("""
    street st road rd avenue ave boulevard blvd drive square plaza court place way highway parkway terrace
    city town county state states island islands bay beach river valley creek mountain mountains springs
    falls heights airport station bridge tower center centre hospital clinic hotel inn restaurant cafe
    museum library theater theatre stadium arena university college school academy institute foundation
    church inc corp corporation co company ltd llc llp plc gmbh bv nv group holdings partners associates
    bank capital insurance airlines airways motors industries systems technologies software solutions
    services labs energy international times journal news award awards prize act license licence law theorem
    lemma transform distribution equation algorithm function matrix series method test error exception api
    sdk cloud studio pro plus mini ultra edition store shop market salon club suite apt code orchestra
    motorsports gold silver straat laan weg plein gracht kade ziekenhuis
""")
THING_BEGINNINGS = _words("""
    san santa santo sao saint st sint los las new fort ft lake mount mt port cape north south east west rue
    rua via avenue avenida av calle ul piazza hotel cafe hurricane university afdeling
""")
