import pytest
from helpers import command, problem

from cabinet.services.checkout.catalogue.spreadsheet import read_sheet
from cabinet.shared.errors import InputError

HEAD = "sku,name,price,currency\n"
EXPECTED = {"0012345": ("Café, iced", "1.50", "EUR"), "tv": ("Hamper", "1234.00", "EUR")}
AS_SAVED = {
    "clean": HEAD + '0012345,"Café, iced",1.50,EUR\ntv,Hamper,1234,EUR\n',
    "German Excel": "\ufeffSKU;Name;Price;Currency\r\n"
    "0012345;Café, iced;1,5;EUR\r\ntv;Hamper;1.234,00;eur",
    "title and blank rows": "sep=;\nPrices, May;;\n;;\n Barcode ;Product name;Unit price\n\n"
    '="0012345";Café, iced;€1,50\n;;\ntv;Hamper;1\xa0234,00 €\n',
    "tabs, more columns": "Notes\tprice\tsku\tname\t\r"
    "\t1.50 EUR\t'0012345\tCafé, iced\t\rx\t1,234.00 EUR\ttv\t Hamper \t\r",
}


def read_catalogue(*arguments, **options):
    sheet = read_sheet(*arguments, **options)
    if sheet.fault:
        raise InputError(sheet.fault)
    return sheet.products


def plain(products):
    return {sku: (one.name, str(one.price), one.currency) for sku, one in products.items()}


@pytest.mark.parametrize("text", AS_SAVED.values(), ids=AS_SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text):
    assert plain(read_catalogue(text.encode())) == EXPECTED


def test_another_encoding_is_refused_until_it_is_named():
    data = AS_SAVED["clean"].encode("windows-1252")
    with pytest.raises(InputError, match="row 2 is not utf-8"):
        read_catalogue(data)
    assert plain(read_catalogue(data, "windows-1252")) == EXPECTED


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,A,1.234,EUR", "could be 1234"),
        ("a,A,1,50,EUR", "more cells"),
        ("a,A,$1.50,EUR", "not in EUR"),
        ("a,A,£1.50,EUR", "not in EUR"),
        ("a,A,-1,EUR", "not an amount"),
        ("a,A,,EUR", "not an amount"),
        ("a,A,1.50,", "no currency"),
        ("a,A,1.50,JPY", "more decimals"),
        (",A,1.50,EUR", "no SKU"),
        ("5.90123E+12,A,1,EUR", "turned into a number"),
        ("42,A,1,EUR", '"0042" with its zeros lost'),
        ("ok,Fine,2,EUR", "earlier row"),
        ('a,"A,1,EUR', "quotation mark"),
    ],
)
def test_what_cannot_be_read_one_way_names_its_row(row, cause):
    with pytest.raises(InputError, match=f"row 3.*{cause}"):
        read_catalogue(f"{HEAD}ok,Fine,1,EUR\n{row}\n".encode(), known=["0042"])


COLA = {"COLA": ("Cola", "1.50", "EUR")}
EXPORTS = {
    "Square": "Item Name,Variation,SKU,Description,GTIN,Price\nCola,Regular,COLA,Nuts,400,1.50",
    "WooCommerce": 'SKU,"GTIN, UPC",Name,Sale price,Regular price\nCOLA,400,Cola,,1.50',
    "Odoo": "Internal Reference,Name,Barcode,Sales Price,Cost\nCOLA,Cola,400,1.5,0.6",
    "a currency in the heading": "SKU,Name,Price (EUR)\nCOLA,Cola,1.50",
    "two currencies": "SKU,Name,Price (£),Price in €\nCOLA,Cola,1.30,1.50",
}


@pytest.mark.parametrize("text", EXPORTS.values(), ids=EXPORTS)
def test_other_systems_exports_are_read_by_the_right_columns(text):
    assert plain(read_catalogue(text.encode(), currency="EUR")) == COLA


@pytest.mark.parametrize(
    ("text", "cause", "choice"),
    [
        ("SKU,Name,Sale price,Regular price\nCOLA,Cola,1.20,1.50", "could be in", "Regular price"),
        ("SKU,Name,Price (£),Euros\nCOLA,Cola,1.30,1.50", "is not in EUR", "Euros"),
        ("SKU,Name,Preis\nCOLA,Cola,1.50", "choose the price's column", "preis"),
    ],
)
def test_a_column_in_doubt_is_the_users_to_choose(text, cause, choice):
    assert cause in read_sheet(text.encode(), currency="EUR").fault
    assert plain(read_catalogue(text.encode(), currency="EUR", chosen={"price": choice})) == COLA


def test_a_doubtful_row_is_seen_before_anything_changes(system, tmp_path):
    file = tmp_path / "catalogue.csv"
    file.write_text("sku,name,price,notes\nV2,CrÃ¨me,1,50\n")
    words = "import", file, "--currency=EUR"

    refused = command(*words, system=system)

    assert refused.returncode
    for seen in ("may be 1,50", 'may be "Crème"', 'Ignored: "notes"'):
        assert seen in refused.stderr
    problem(system.client.http.get("/v1/products/V2"), 404)
    assert command(*words, "--yes", system=system).stdout == "Imported 1 products\n"


def test_an_import_is_all_or_nothing(system, tmp_path):
    file = tmp_path / "catalogue.csv"
    file.write_text("sku;name;price\n0777;Tea;2,10\nbad;Bad;two\n")
    assert "row 3" in command("import", file, "--currency=EUR", system=system).stderr
    problem(system.client.http.get("/v1/products/0777"), 404)

    file.write_text("sku;name;price\n0777;Tea;2,10\n")
    assert (
        command("import", file, "--currency=EUR", system=system).stdout == "Imported 1 products\n"
    )
    assert [
        one["price"]
        for one in system.client.call("GET", "products", params={"q": "tea"})["products"]
    ] == ["2.10"]
