select category, subcategory from {{ source('lake', 'taxonomy') }}
